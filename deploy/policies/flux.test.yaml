# podplacer test deploy/policies/flux.test.yaml
version: 1
policy: flux.yaml
tests:
  - name: the main instance goes to the system pool
    workload:
      apiVersion: v1
      kind: Pod
      metadata:
        name: source-watcher
        namespace: flux-system
        labels: {app: source-watcher}
      spec:
        containers: [{name: manager, args: ["--watch-label-selector=!sharding.fluxcd.io/key"]}]
    expect:
      nodeSelector: {pool: system}
      tolerations: []

  - name: a shard goes to its own pool
    workload:
      apiVersion: v1
      kind: Pod
      metadata:
        name: source-watcher-shard1
        namespace: flux-system
        labels: {app: source-watcher}
      spec:
        containers: [{name: manager, args: [--watch-label-selector=sharding.fluxcd.io/key=shard1]}]
    expect:
      nodeSelector: {pool: shard1}
      tolerations: [{key: dedicated, value: shard1, effect: NoSchedule}]

  - name: so does any other, here from the community chart
    workload:
      apiVersion: v1
      kind: Pod
      metadata:
        name: source-watcher-east
        namespace: flux-system
        labels: {app: source-watcher-east}
      spec:
        serviceAccountName: source-watcher-controller
        containers: [{name: manager, args: [--watch-label-selector=sharding.fluxcd.io/key=east]}]
    expect:
      nodeSelector: {pool: east}
      tolerations: [{key: dedicated, value: east, effect: NoSchedule}]
