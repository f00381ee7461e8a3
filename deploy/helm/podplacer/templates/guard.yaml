{{- /*
RBAC cannot limit a right to one field. Without this policy, podplacer's token could rewrite its registration to be
sent every Secret. The policy names no registration, so it holds through a rename. It has no `variables`, which can
crash an older API server (kubernetes/kubernetes#135757).
*/ -}}
{{- if not (include "podplacer.mountedSecret" .) }}
{{- $name := include "podplacer.name" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-guard
  labels:
    {{- include "podplacer.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - operations: [CREATE, UPDATE]
        apiGroups: [admissionregistration.k8s.io]
        apiVersions: ["*"]
        resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  matchConditions:
    - name: is-podplacer
      expression: "request.userInfo.?username.orValue('') == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}'"
  validations:
    - message: podplacer's account may change only the caBundle of a registration
      reason: Forbidden
      # Fields are compared by their keys, so that those of a later Kubernetes are covered too.
      expression: |-
        request.operation == 'UPDATE' &&
        ['labels', 'annotations', 'ownerReferences', 'finalizers'].all(field,
          dyn(object.metadata)[?field] == dyn(oldObject.metadata)[?field]) &&
        object.?webhooks.orValue([]).map(hook, hook.name) == oldObject.?webhooks.orValue([]).map(hook, hook.name) &&
        object.?webhooks.orValue([]).all(now, oldObject.webhooks.exists(before,
          size(dyn(now)) == size(dyn(before)) &&
          dyn(now).all(field, field == 'clientConfig' || dyn(now)[?field] == dyn(before)[?field]) &&
          [now, before].all(hook, dyn(hook.clientConfig).all(field,
            field == 'caBundle' || dyn(now.clientConfig)[?field] == dyn(before.clientConfig)[?field]))))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-guard
  labels:
    {{- include "podplacer.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}-guard
  validationActions: [Deny]
{{- end }}
