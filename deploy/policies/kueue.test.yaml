# podplacer test deploy/policies/kueue.test.yaml
version: 1
policy: kueue.yaml
tests:
  - name: a Job in the training queue goes to the GPU pool
    workload:
      apiVersion: batch/v1
      kind: Job
      metadata:
        name: train
        namespace: research
        labels: {kueue.x-k8s.io/queue-name: training}
      spec:
        suspend: true
        template:
          spec:
            containers: [{name: main}]
    expect:
      nodeSelector: {pool: gpu}
      tolerations: [{key: dedicated, value: gpu, effect: NoSchedule}]

  - name: one in another queue is left alone
    workload:
      apiVersion: batch/v1
      kind: Job
      metadata:
        name: report
        namespace: research
        labels: {kueue.x-k8s.io/queue-name: reports}
      spec:
        suspend: true
        template:
          spec:
            containers: [{name: main}]
    expect:
      nodeSelector: {}
      tolerations: []
