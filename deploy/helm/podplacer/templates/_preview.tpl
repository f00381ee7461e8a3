{{- /*
The webhook that tells whoever applies a workload what its Pods will get. It changes nothing, but is among the mutating
webhooks so that the off switch ends it too. Takes (list $ CARRIED-BUNDLE).
*/ -}}
{{- define "podplacer.previewWebhook" -}}
{{- $ := first . -}}
{{- $call := include "podplacer.call" (list $ (last .) "/preview") | fromYaml -}}
{{- $namespaces := (include "podplacer.namespaces" $ | fromYaml).namespaceSelector -}}
{{- $optedIn := dict "key" "podplacer.io/placement" "operator" "In" "values" (list "enabled" "required") -}}
# It only warns, so it fails open, and soon.
- name: preview.podplacer.io
  failurePolicy: Ignore
  {{- set $call "timeoutSeconds" 2 | toYaml | nindent 2 }}
  rules:
    - {operations: [CREATE, UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets, daemonsets]}
    - {operations: [CREATE, UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [cronjobs]}
  namespaceSelector:
    {{- set $namespaces "matchExpressions" (append $namespaces.matchExpressions $optedIn) | toYaml | nindent 4 }}
  matchConditions:
    # Scaling a workload, or any other edit that leaves its Pods as they are, never waits for podplacer.
    - name: has-a-new-template
      expression: >-
        request.operation == 'CREATE' ||
        ['template', 'jobTemplate'].exists(field, object.spec[?field] != oldObject.spec[?field])
{{- end }}
