version: 1
rules:
  - name: teams
    match: {namespaceSelector: team}
    nodeSelector: {pool: $(namespace.labels.team)}
    tolerations: [{key: dedicated, value: $(namespace.labels.team), effect: NoSchedule}]
  - name: spot
    match: {namespaceSelector: team, podSelector: capacity=spot}
    nodeSelector: {pool: spot}
    tolerations: [{key: dedicated, value: spot, effect: NoSchedule}]
  - name: gpu
    match: {namespaceSelector: ml=true, resource: nvidia.com/gpu}
    nodeSelector: {pool: gpu}
    tolerations: [{key: dedicated, value: gpu, effect: NoSchedule}]
  - name: gpu-claims      # a GPU that is claimed through DRA, going by the claim's name
    match:
      namespaceSelector: ml=true
      expression: has(object.spec.resourceClaims) && object.spec.resourceClaims.exists(c, c.name.contains('gpu'))
    nodeSelector: {pool: gpu}
    tolerations: [{key: dedicated, value: gpu, effect: NoSchedule}]
reservations:
  - name: pools
    taint: dedicated
    allow:
      - {value: [$(namespace.labels.team), spot, builds]}
      - {value: gpu, namespaceSelector: ml=true}
      - {value: gitops, namespace: [fleet-local, cattle-fleet-system]}
      - {value: webhooks, namespace: knative-operator}
      - {value: "*", namespace: [monitoring, flux-system]}
