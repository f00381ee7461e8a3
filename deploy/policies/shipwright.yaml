# Shipwright builds on tainted pools. See docs/recipes/shipwright.md.
# A later rule wins, so they run from the general to the particular.
version: 1
rules:
  - name: builds
    match: {controller: shipwright}
    nodeSelector: {pool: builds}
    tolerations:
      - {key: dedicated, value: builds, effect: NoSchedule}

  # By the name of the Build. A BuildRun with an inline spec has none.
  - name: model-builds
    match: {controller: shipwright, build: "model-*"}
    nodeSelector: {pool: gpu}
    tolerations:
      - {key: dedicated, value: gpu, effect: NoSchedule}

  # By the name of the BuildRun.
  - name: nightly-runs
    match: {controller: shipwright, run: "*-nightly"}
    nodeSelector: {pool: spot}
    tolerations:
      - {key: dedicated, value: spot, effect: NoSchedule}
