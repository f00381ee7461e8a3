{{- /*
A renamed registration starts with the caBundle of the one that it replaces, since the running replicas fill in
only the name that they know. Later upgrades repeat the current one, or Helm would remove what it once set.
*/ -}}
{{- define "podplacer.carriedBundle" -}}
{{- if and .Release.IsUpgrade (not .Values.tls.caBundle) -}}
  {{- $api := "admissionregistration.k8s.io/v1" -}}
  {{- $current := lookup $api "MutatingWebhookConfiguration" "" (include "podplacer.registrationName" .) -}}
  {{- $sources := list -}}
  {{- if not $current -}}
    {{- $sources = (lookup $api "MutatingWebhookConfiguration" "" "").items | default list -}}
  {{- else if dig "metadata" "annotations" "podplacer.io/renamed" "" $current -}}
    {{- $sources = list $current -}}
  {{- end -}}
  {{- $bundle := "" -}}
  {{- range $sources -}}
    {{- range .webhooks -}}
      {{- $service := .clientConfig.service | default dict -}}
      {{- if and (eq $service.name (include "podplacer.name" $)) (eq $service.namespace $.Release.Namespace) -}}
        {{- $bundle = .clientConfig.caBundle | default $bundle -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
  {{- $bundle -}}
{{- end -}}
{{- end }}

{{- /* Takes (list $ CARRIED-BUNDLE). */ -}}
{{- define "podplacer.registrationMetadata" -}}
{{- $ := first . -}}
metadata:
  name: {{ include "podplacer.registrationName" $ | quote }}
  labels:
    {{- include "podplacer.labels" $ | nindent 4 }}
  annotations:
    # AKS would otherwise edit each namespaceSelector, and the next server-side apply would conflict.
    admissions.enforcer/disabled: "true"
  {{- if last . }}
    podplacer.io/renamed: "true"
  {{- end }}
  {{- if $.Values.tls.certManager }}
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/{{ include "podplacer.name" $ }}
  {{- end }}
{{- end }}

{{- /* How every webhook is called. Takes (list $ CARRIED-BUNDLE PATH). */ -}}
{{- define "podplacer.call" -}}
{{- $ := first . -}}
admissionReviewVersions: [v1]
sideEffects: None
timeoutSeconds: 5
clientConfig:
  {{- with index . 1 | default ($.Values.tls.caBundle | default "" | b64enc) }}
  caBundle: {{ . }}
  {{- end }}
  service:
    name: {{ include "podplacer.name" $ }}
    namespace: {{ $.Release.Namespace | quote }}
    port: {{ $.Values.service.port }}
    path: {{ last . }}
{{- end }}

{{- /* Pods and Jobs in this installation's share of the cluster. Takes (list $ OPERATION), and ends inside `matchExpressions`. */ -}}
{{- define "podplacer.workloads" -}}
{{- $ := first . -}}
{{- $share := $.Values.namespaceSelector | default dict -}}
rules:
  - {operations: [{{ last . }}], apiGroups: [""], apiVersions: [v1], resources: [pods]}
  - {operations: [{{ last . }}], apiGroups: [batch], apiVersions: [v1], resources: [jobs]}
namespaceSelector:
  {{- with $share.matchLabels }}
  matchLabels:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  matchExpressions:
    {{- with $share.matchExpressions }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, {{ $.Release.Namespace | quote }}]}
{{- end -}}

{{- $carried := include "podplacer.carriedBundle" . -}}
{{- /* Without the API, nothing would strip a mark that a workload has given itself. */ -}}
{{- $hasFallback := false -}}
{{- range list "v1" "v1beta1" -}}
  {{- if and $.Values.fallback.enabled ($.Capabilities.APIVersions.Has (printf "admissionregistration.k8s.io/%s/MutatingAdmissionPolicy" .)) -}}
    {{- $hasFallback = true -}}
  {{- end -}}
{{- end -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
{{ include "podplacer.registrationMetadata" (list . $carried) }}
webhooks:
  {{- range $webhook := ternary (list "enabled" "required" "settled") (list "enabled" "required") $hasFallback }}
  - name: {{ $webhook }}.podplacer.io
    failurePolicy: {{ ternary "Fail" "Ignore" (eq $webhook "required") }}
    reinvocationPolicy: IfNeeded
    {{- include "podplacer.call" (list $ $carried "/mutate") | nindent 4 }}
    {{- include "podplacer.workloads" (list $ "CREATE") | nindent 4 }}
        - {key: podplacer.io/placement, operator: In, values: [{{ ternary "enabled" "required" (eq $webhook "enabled") }}]}
    # These are never placed, so an outage must not block them: a CNI may be among them.
    matchConditions:
      - name: not-a-daemonset-pod
        expression: "!object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet')"
      - name: not-a-mirror-pod
        expression: "!('kubernetes.io/config.mirror' in object.metadata.?annotations.orValue({}))"
      - name: no-node-name
        expression: "object.spec.?template.orValue(object).?spec.?nodeName.orValue('') == ''"
      {{- if and $hasFallback (ne $webhook "enabled") }}
      # What the fallback has settled is reviewed all the same, but an outage does not block it.
      - name: {{ ternary "settled" "not-settled" (eq $webhook "settled") }}
        expression: "{{ if eq $webhook "required" }}!{{ end }}object.?status.?conditions.orValue([]).exists(it, it.type == 'podplacer.io/settled' && it.?message.orValue('') == '{{ include "podplacer.name" $ }}-fallback')"
      {{- end }}
  {{- end }}
  # Lets a placed Job or Pod be applied again, even after its namespace opts out.
  # It fails open, so that an outage never blocks an update or a deletion.
  - name: reapply.podplacer.io
    failurePolicy: Ignore
    {{- include "podplacer.call" (list . $carried "/mutate") | nindent 4 }}
    {{- include "podplacer.workloads" (list . "UPDATE") | nindent 4 }}
    matchConditions:
      - name: has-a-record
        expression: "[oldObject, object].exists(it, 'podplacer.io/applied' in it.spec.?template.orValue(it).?metadata.?annotations.orValue({}))"
      # Controllers update their Pods all the time, and rarely in these fields.
      - name: not-an-ordinary-update-of-an-owned-pod
        expression: >-
          request.kind.kind == 'Job' || size(oldObject.metadata.?ownerReferences.orValue([])) == 0 ||
          ['nodeSelector', 'tolerations', 'affinity', 'schedulerName', 'runtimeClassName', 'overhead',
          'priorityClassName', 'priority', 'preemptionPolicy', 'topologySpreadConstraints']
          .exists(field, object.spec[?field] != oldObject.spec[?field])
  {{- include "podplacer.previewWebhook" (list . $carried) | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "podplacer.registrationMetadata" (list . $carried) }}
webhooks:
  # It fails open, so that a repair is never blocked.
  - name: policy.podplacer.io
    failurePolicy: Ignore
    {{- include "podplacer.call" (list . $carried "/validate-policy") | nindent 4 }}
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}
    objectSelector:
      matchLabels:
        {{- include "podplacer.policyLabels" . | nindent 8 }}
    # objectSelector also matches the old object, and one that loses its label is no longer a policy.
    matchConditions:
      {{- range $index, $label := splitList "," .Values.watchLabelSelector }}
      - name: still-a-policy-{{ $index }}
        expression: "object.metadata.?labels[?'{{ splitList "=" $label | first }}'] == optional.of('{{ splitList "=" $label | last }}')"
      {{- end }}
