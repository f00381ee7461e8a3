# podplacer test deploy/policies/tekton.test.yaml
version: 1
policy: tekton.yaml
tests:
  - name: a task goes to the build pool
    workload:
      apiVersion: v1
      kind: Pod
      metadata:
        name: lint-1-pod
        namespace: ci
        labels: {tekton.dev/task: lint, tekton.dev/taskRun: lint-1}
      spec:
        containers: [{name: step-lint}]
    expect:
      nodeSelector: {pool: builds}
      tolerations: [{key: dedicated, value: builds, effect: NoSchedule}]

  - name: a training pipeline's task goes to the GPU pool
    workload:
      apiVersion: v1
      kind: Pod
      metadata:
        name: llm-1-fit-pod
        namespace: ci
        labels: {tekton.dev/pipeline: train-llm, tekton.dev/pipelineRun: llm-1, tekton.dev/taskRun: llm-1-fit}
      spec:
        containers: [{name: step-fit}]
    expect:
      nodeSelector: {pool: gpu}
      tolerations: [{key: dedicated, value: gpu, effect: NoSchedule}]

  - name: so does its affinity assistant
    workload:
      apiVersion: v1
      kind: Pod
      metadata:
        name: affinity-assistant-1a2b3-0
        namespace: ci
        labels: {tekton.dev/pipeline: train-llm, tekton.dev/pipelineRun: llm-1}
      spec:
        containers: [{name: affinity-assistant}]
    expect:
      nodeSelector: {pool: gpu}
      tolerations: [{key: dedicated, value: gpu, effect: NoSchedule}]
