# The peer: the cheapest policy found that makes podplacer's patch and leaves the same Pods alone.
# It has one mutation, and no parameter, variable or matchCondition. It does not identify the
# controller, and does not look for conflicts. TABLE maps each build to its rule, and BUILD reads the label.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: peer}
spec:
  failurePolicy: Fail
  reinvocationPolicy: Never
  matchConstraints:
    namespaceSelector: {matchLabels: {subject: peer}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          has(object.spec.nodeName) || object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet') ? [] :
          [
            JSONPatch{op: 'add', path: '/spec/nodeSelector', value: {'pool': BUILD}},
            JSONPatch{op: 'add', path: '/spec/tolerations/-', value: {'key': 'dedicated', 'value': BUILD, 'effect': 'NoSchedule'}},
            JSONPatch{op: 'add', path: '/metadata/annotations/podplacer.io~1rules', value: TABLE[BUILD]},
            JSONPatch{op: 'add', path: '/metadata/annotations/podplacer.io~1applied',
              value: '{"version":1,"nodeSelector":{"pool":{"set":"' + BUILD
                + '"}},"tolerations":[{"set":{"key":"dedicated","value":"' + BUILD
                + '","effect":"NoSchedule"}}]}'}
          ]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: peer}
spec: {policyName: peer}
