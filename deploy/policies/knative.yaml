# The Knative operator and its webhook on different pools. See docs/recipes/knative.md.
version: 1
rules:
  - name: knative-operator
    match: {controller: knative-operator, component: operator}
    nodeSelector: {kubernetes.io/os: linux, pool: system}

  - name: knative-webhook
    match: {controller: knative-operator, component: webhook}
    nodeSelector: {kubernetes.io/os: linux, pool: webhooks}
    tolerations:
      - {key: dedicated, value: webhooks, effect: NoSchedule}
