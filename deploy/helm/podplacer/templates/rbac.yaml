{{- $name := include "podplacer.name" . -}}
{{- $selfIssued := not (include "podplacer.mountedSecret" .) -}}
apiVersion: v1
kind: ServiceAccount
{{ include "podplacer.metadata" (list . "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "podplacer.metadata" (list . "") }}
rules:
  # Reads policies, and keeps the last good version of each.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # Its own Pod tells the seconds of the tolerations that the API server gives every Pod.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  # Each replica tells the others which reservations its rules rely on.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, create, patch, delete]
  {{- if $selfIssued }}
  # It is created by server-side apply, so the name limits `create` too.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ $name }}-tls]
    verbs: [get, list, watch, create, patch, update]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "podplacer.clusterMetadata" . }}
rules:
  # match.namespaceSelector and inheritFrom.namespaceAnnotations
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # match.owner
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get]
  # inheritFrom.deployment
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch]
  # Kubernetes refuses a Pod whose class does not exist, or whose selector contradicts it.
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [get, list, watch]
  {{- if $selfIssued }}
  # Keeps caBundle current. The admission policy in guard.yaml refuses any other change.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [{{ include "podplacer.registrationName" . | quote }}]
    verbs: [get, list, watch, patch]
  {{- end }}
  {{- if .Values.reservations.enabled }}
  # Tries a new reservation on the workloads that exist.
  - apiGroups: [apps]
    resources: [daemonsets, statefulsets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [list]
  # Deleting the reservations' own role lifts them, and podplacer must still be able to see that.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [{{ $name }}-reservations, {{ $name }}-reservations-audit, {{ $name }}-reservations-warn]
    verbs: [get, list, watch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [{{ $name }}-reservations]
    verbs: [get, list, watch]
  {{- end }}
  {{- if .Values.drift.enabled }}
  # Counts drift, by the Pods and their owners' templates.
  - apiGroups: [""]
    resources: [pods, replicationcontrollers]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list]
  - apiGroups: [apps]
    resources: [replicasets, statefulsets, daemonsets]
    verbs: [list]
  {{- end }}
{{- range $kind := list "Role" "ClusterRole" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ ternary (include "podplacer.metadata" (list $ "")) (include "podplacer.clusterMetadata" $) (eq $kind "Role") }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
