# podplacer test deploy/policies/fleet.test.yaml
version: 1
policy: fleet.yaml
manifests:
  # Stands for the live Deployment that the policy inherits from.
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: fleet-controller, namespace: cattle-fleet-system}
    spec:
      template:
        spec:
          nodeSelector: {pool: gitops}
          tolerations: &gitops [{key: dedicated, value: gitops, effect: NoSchedule}]
          affinity: &zone
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]
          containers: [{name: fleet-controller}]
tests:
  - name: a git Job goes where the controller goes
    workload:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: app, namespace: fleet-local}
      spec:
        template:
          spec:
            serviceAccountName: git-app
            containers: [{name: fleet}]
    expect:
      nodeSelector: {pool: gitops}
      tolerations: *gitops
      affinity: *zone

  - name: a sharded one gets its shard's selector too
    workload:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: shop, namespace: fleet-local}
      spec:
        template:
          spec:
            serviceAccountName: git-shop
            containers: [{name: fleet, args: [--label=fleet.cattle.io/shard-ref=shard1]}]
    expect:
      nodeSelector: {pool: gitops, shard: shard1}
      tolerations: *gitops
