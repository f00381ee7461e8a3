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

{{- /* This installation's share of the cluster. It ends inside `matchExpressions`. */ -}}
{{- define "podplacer.namespaces" -}}
{{- $share := .Values.namespaceSelector | default dict -}}
namespaceSelector:
  {{- with $share.matchLabels }}
  matchLabels:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  matchExpressions:
    {{- with $share.matchExpressions }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, {{ .Release.Namespace | quote }}]}
{{- end -}}

{{- /* A webhook that places new Pods and Jobs. Takes (list $ CARRIED-BUNDLE LABEL-VALUE). */ -}}
{{- define "podplacer.placing" -}}
reinvocationPolicy: IfNeeded
{{ include "podplacer.call" (list (first .) (index . 1) "/mutate") }}
rules:
  - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
  - {operations: [CREATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs]}
{{ include "podplacer.namespaces" (first .) }}
    - {key: podplacer.io/placement, operator: In, values: [{{ last . }}]}
{{- end -}}

{{- $carried := include "podplacer.carriedBundle" . -}}
{{- /* Without the API, nothing would strip a mark that a workload has given itself. */ -}}
{{- $hasFallback := false -}}
{{- range list "v1" "v1beta1" -}}
  {{- if and $.Values.fallback.enabled ($.Capabilities.APIVersions.Has (printf "admissionregistration.k8s.io/%s/MutatingAdmissionPolicy" .)) -}}
    {{- $hasFallback = true -}}
  {{- end -}}
{{- end -}}
{{- $isDaemon := "object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet')" -}}
{{- $hasNoNode := "object.spec.?template.orValue(object).?spec.?nodeName.orValue('') == ''" -}}
{{- $isSettled := printf "object.?status.?conditions.orValue([]).exists(mark, mark.type == 'podplacer.io/settled' && mark.?message.orValue('') == '%s-fallback')" (include "podplacer.name" .) -}}
{{- /*
A selector costs the API server next to nothing. For any matchConditions at all, it converts the whole object, and
does so again after a patch. So the webhooks that most Pods meet use selectors wherever those are enough.
*/ -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
{{ include "podplacer.registrationMetadata" (list . $carried) }}
webhooks:
  - name: enabled.podplacer.io
    failurePolicy: Ignore
    {{- include "podplacer.placing" (list . $carried "enabled") | nindent 4 }}
    # Every Pod of a DaemonSet has this label. An outage must not even delay those: a CNI may be among them.
    objectSelector:
      matchExpressions:
        - {key: pod-template-generation, operator: DoesNotExist}
  - name: required.podplacer.io
    failurePolicy: Fail
    {{- include "podplacer.placing" (list . $carried "required") | nindent 4 }}
    matchConditions:
      # A Pod that has its node already is never placed, so an outage must not block it. A mirror Pod has a nodeName too.
      - name: may-need-placing
        expression: >-
          !{{ $isDaemon }} &&
          {{ $hasNoNode }}
          {{- if $hasFallback }} &&
          !{{ $isSettled }}
          {{- end }}
  {{- if $hasFallback }}
  # What the fallback has settled is reviewed all the same, but an outage does not block it.
  - name: settled.podplacer.io
    failurePolicy: Ignore
    {{- include "podplacer.placing" (list . $carried "required") | nindent 4 }}
    matchConditions:
      - name: settled
        expression: {{ $isSettled | quote }}
  {{- end }}
  # Places a workload that has the label of a DaemonSet's Pod, but no DaemonSet.
  - name: lookalike.podplacer.io
    failurePolicy: Ignore
    {{- include "podplacer.placing" (list . $carried "enabled") | nindent 4 }}
    objectSelector:
      matchExpressions:
        - {key: pod-template-generation, operator: Exists}
    matchConditions:
      - name: not-a-daemonset-pod
        expression: {{ print "!" $isDaemon | quote }}
  # Lets a placed Job be applied again, even after its namespace opts out.
  # It fails open, so that an outage never blocks an update or a deletion.
  - name: reapply.podplacer.io
    failurePolicy: Ignore
    {{- include "podplacer.call" (list . $carried "/mutate") | nindent 4 }}
    rules:
      - {operations: [UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs]}
    {{- include "podplacer.namespaces" . | nindent 4 }}
    matchConditions:
      - name: has-a-record
        expression: "[oldObject, object].exists(job, 'podplacer.io/applied' in job.spec.template.?metadata.?annotations.orValue({}))"
  # The same for a Pod. Pods are updated often, so a namespace must have the label, with any value.
  - name: reapply-pod.podplacer.io
    failurePolicy: Ignore
    {{- include "podplacer.call" (list . $carried "/mutate") | nindent 4 }}
    rules:
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    {{- include "podplacer.namespaces" . | nindent 4 }}
        - {key: podplacer.io/placement, operator: Exists}
    matchConditions:
      - name: has-a-record
        expression: "[oldObject, object].exists(pod, 'podplacer.io/applied' in pod.metadata.?annotations.orValue({}))"
      # Controllers update their Pods all the time, and rarely in these fields.
      - name: not-an-ordinary-update-of-an-owned-pod
        expression: >-
          size(oldObject.metadata.?ownerReferences.orValue([])) == 0 ||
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
