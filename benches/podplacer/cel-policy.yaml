# The benchmark's rules as one table look-up, with podplacer's own patch.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: SUBJECT}
spec:
  paramKind: {apiVersion: v1, kind: ConfigMap}
  failurePolicy: Fail
  reinvocationPolicy: Never
  matchConstraints:
    namespaceSelector: {matchLabels: {subject: SUBJECT}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  variables:
    - {name: number, expression: "params.data[object.metadata.labels['build.shipwright.io/name']]"}
    - {name: pool, expression: "'b' + variables.number"}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          [
            JSONPatch{op: 'add', path: '/spec/nodeSelector', value: {'pool': variables.pool}},
            JSONPatch{op: 'add', path: '/spec/tolerations/-',
              value: {'key': 'dedicated', 'value': variables.pool, 'effect': 'NoSchedule'}},
            JSONPatch{op: 'add', path: '/metadata/annotations/podplacer.io~1rules', value: 'r' + variables.number},
            JSONPatch{op: 'add', path: '/metadata/annotations/podplacer.io~1applied',
              value: '{"version":1,"nodeSelector":{"pool":{"set":"' + variables.pool
                + '"}},"tolerations":[{"set":{"key":"dedicated","value":"' + variables.pool
                + '","effect":"NoSchedule"}}]}'}
          ]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: SUBJECT}
spec:
  policyName: SUBJECT
  paramRef: {name: pools, namespace: default, parameterNotFoundAction: Deny}
