# Tekton's runs on tainted pools, each with its affinity assistant. See docs/recipes/tekton.md.
version: 1
rules:
  - name: pipelines
    match: {controller: tekton}
    nodeSelector: {pool: builds}
    tolerations:
      - {key: dedicated, value: builds, effect: NoSchedule}

  - name: training-pipelines
    match: {controller: tekton, build: "train-*"}
    nodeSelector: {pool: gpu}
    tolerations:
      - {key: dedicated, value: gpu, effect: NoSchedule}
