# podplacer test deploy/policies/karpenter.test.yaml
version: 1
policy: karpenter.yaml
manifests:
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: spot}
    spec:
      limits: {cpu: 500}
      template: {spec: {taints: [{key: capacity, value: spot, effect: NoSchedule}]}}
    status: {resources: {cpu: 500}}
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: on-demand}
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: gpu}
    spec:
      template: {spec: {taints: [{key: nvidia.com/gpu, effect: NoSchedule}]}}
tests:
  - name: a Pod runs on demand unless it asks for spot
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec: {containers: [{name: main}]}
    expect:
      nodeSelector: {karpenter.sh/nodepool: on-demand}
      schedulable: true

  - name: a spot Pod overflows while the spot pool is at its limit
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: worker, labels: {capacity: spot}}
      spec: {containers: [{name: main}]}
    expect:
      rules: [spot]
      schedulable: true

  - name: a GPU Pod goes to the GPU pool, even if it asks for spot
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: train, labels: {capacity: spot}}
      spec: {containers: [{name: main, resources: {limits: {nvidia.com/gpu: 1}}}]}
    expect:
      rules: [gpu]
      nodeSelector: {karpenter.sh/nodepool: gpu}
      schedulable: true

  - name: so does a Pod that claims its GPU through DRA
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: train}
      spec: {resourceClaims: [{name: gpu, resourceClaimTemplateName: one-card}], containers: [{name: main}]}
    expect:
      rules: [gpu-claims]
      nodeSelector: {karpenter.sh/nodepool: gpu}
      schedulable: true
