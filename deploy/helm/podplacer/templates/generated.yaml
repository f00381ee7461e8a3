{{- /*
The role of a feature whose admission policies podplacer generates. It grants the rights by name, says where
the policies hold, and owns them, so that they are deleted with it. Takes a dict of root, name, resource (the
stem of the policies' and the bindings' resource), policies (their names) and, for the fallback, registration.
*/ -}}
{{- define "podplacer.generator" -}}
{{- $share := .root.Values.namespaceSelector | default dict -}}
{{- $expressions := list (dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" (list "kube-system" .root.Release.Namespace)) -}}
{{- $expressions = concat $expressions ($share.matchExpressions | default list) -}}
{{- if .registration -}}
{{- $expressions = prepend $expressions (dict "key" "podplacer.io/placement" "operator" "In" "values" (list "enabled" "required")) -}}
{{- end -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .name }}
  labels:
    {{- include "podplacer.labels" .root | nindent 4 }}
  annotations:
    podplacer.io/namespaces: {{ dict "matchLabels" ($share.matchLabels | default dict) "matchExpressions" $expressions | toJson | quote }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [{{ .resource }}policies, {{ .resource }}policybindings]
    resourceNames: {{ toJson .policies }}
    verbs: [get, list, watch, create, patch, update, delete]
  {{- if .registration }}
  # podplacer takes away any owner that this role has, since Argo CD would not prune it.
  # Some clusters let only those change an object's owners who may delete it.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [{{ .name }}]
    verbs: [get, list, watch, patch, delete]
  # The registration owns the binding, so that the off switch ends the fallback too.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [{{ .registration | quote }}]
    verbs: [get]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ .name }}
  labels:
    {{- include "podplacer.labels" .root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ .name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "podplacer.name" .root }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{- if .Values.reservations.enabled }}
{{- $name := printf "%s-reservations" (include "podplacer.name" .) }}
---
{{ include "podplacer.generator" (dict "root" . "name" $name "resource" "validatingadmission" "policies" (list $name (printf "%s-audit" $name) (printf "%s-warn" $name))) }}
{{- end }}

{{- if .Values.fallback.enabled }}
{{- $registration := include "podplacer.registrationName" . }}
---
{{ include "podplacer.generator" (dict "root" . "name" (printf "%s-fallback" $registration) "resource" "mutatingadmission" "policies" (list (printf "%s-fallback" (include "podplacer.name" .))) "registration" $registration) }}
{{- end }}
