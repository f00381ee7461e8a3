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

  # The next two are of a shard whose own selector has pool=big, against the global pool=gitops.
  - name: a shard's controller keeps the shard's value, as the chart gives it
    workload:
      apiVersion: v1
      kind: Pod
      metadata:
        name: gitjob-shard-big
        namespace: cattle-fleet-system
        labels: {app: gitjob, fleet.cattle.io/shard-id: big}
      spec:
        nodeSelector: {pool: big}
    expect:
      nodeSelector: {pool: big, shard: big}

  - name: its git Jobs keep the global value, as Fleet gives it
    workload:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: archive, namespace: fleet-local}
      spec:
        template:
          spec:
            serviceAccountName: git-archive
            nodeSelector: {pool: gitops}
            containers: [{name: fleet, args: [--label=fleet.cattle.io/shard-ref=big]}]
    expect:
      nodeSelector: {pool: gitops, shard: big}
