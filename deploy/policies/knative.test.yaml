# podplacer test deploy/policies/knative.test.yaml
version: 1
policy: knative.yaml
tests:
  - name: the operator goes to the system pool
    workload:
      apiVersion: v1
      kind: Pod
      metadata:
        name: knative-operator
        namespace: knative-operator
        labels: {app.kubernetes.io/name: knative-operator, name: knative-operator}
      spec:
        containers: [{name: knative-operator}]
    expect:
      nodeSelector: {kubernetes.io/os: linux, pool: system}
      tolerations: []

  - name: its webhook goes to a pool of its own
    workload:
      apiVersion: v1
      kind: Pod
      metadata:
        name: operator-webhook
        namespace: knative-operator
        labels: {app.kubernetes.io/name: knative-operator, app: operator-webhook}
      spec:
        containers: [{name: operator-webhook}]
    expect:
      nodeSelector: {kubernetes.io/os: linux, pool: webhooks}
      tolerations: [{key: dedicated, value: webhooks, effect: NoSchedule}]
