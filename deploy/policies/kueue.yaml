# A queue's Jobs on a tainted pool, placed before Kueue admits them. See docs/recipes/kueue.md.
version: 1
rules:
  - name: training
    match:
      owner: {kind: Job, selector: kueue.x-k8s.io/queue-name=training}
    nodeSelector: {pool: gpu}
    tolerations:
      - {key: dedicated, value: gpu, effect: NoSchedule}
