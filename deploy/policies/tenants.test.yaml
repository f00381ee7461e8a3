# podplacer test deploy/policies/tenants.test.yaml
version: 1
policy: tenants.yaml
manifests:
  - apiVersion: v1
    kind: Namespace
    metadata: {name: shop, labels: {team: shop, podplacer.io/placement: enabled}}
  - apiVersion: v1
    kind: Namespace
    metadata: {name: lab, labels: {team: lab, ml: "true", podplacer.io/placement: enabled}}
tests:
  - name: a Pod goes to its team's nodes
    workload: {apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop}, spec: {}}
    expect:
      nodeSelector: {pool: shop}
      tolerations: [{key: dedicated, value: shop, effect: NoSchedule}]

  - name: any team may ask for spot nodes
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: batch, namespace: shop, labels: {capacity: spot}}
      spec: {}
    expect:
      nodeSelector: {pool: spot}

  - name: no team may take another's nodes
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: intruder, namespace: shop}
      spec: {tolerations: [{key: dedicated, value: bank}]}
    expect: {outcome: denied}

  - name: a Pod that claims a GPU through DRA goes to the GPU pool
    workload:
      apiVersion: v1
      kind: Pod
      metadata: {name: train, namespace: lab}
      spec: {resourceClaims: [{name: gpu, resourceClaimTemplateName: one-card}]}
    expect:
      nodeSelector: {pool: gpu}
