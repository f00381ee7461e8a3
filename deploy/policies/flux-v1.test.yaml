# podplacer test deploy/policies/flux-v1.test.yaml
version: 1
policy: flux-v1.yaml
tests:
  - name: flux stays on Linux, in the system pool
    workload:
      apiVersion: v1
      kind: Pod
      metadata:
        name: flux
        namespace: flux
        labels: {name: flux}
      spec:
        containers: [{name: flux}]
    expect:
      nodeSelector: {kubernetes.io/os: linux, pool: system}

  - name: memcached has selectors of its own
    workload:
      apiVersion: v1
      kind: Pod
      metadata:
        name: memcached
        namespace: flux
        labels: {name: memcached}
      spec:
        containers: [{name: memcached}]
    expect:
      nodeSelector: {kubernetes.io/os: linux, pool: cache, disk: ssd}

  - name: another team's memcached is left alone
    workload:
      apiVersion: v1
      kind: Pod
      metadata:
        name: memcached
        namespace: shop
        labels: {name: memcached}
      spec:
        containers: [{name: memcached}]
    expect:
      outcome: unchanged
