# podplacer test deploy/policies/shipwright.test.yaml
version: 1
policy: shipwright.yaml
manifests:
  - {apiVersion: shipwright.io/v1beta1, kind: Build, metadata: {name: web}}
  - {apiVersion: shipwright.io/v1beta1, kind: Build, metadata: {name: model-ranker}}
tests:
  - name: a build goes to the build pool
    workload: Build/web
    expect:
      nodeSelector: {pool: builds}
      tolerations: [{key: dedicated, value: builds, effect: NoSchedule}]

  - name: a build's rule beats the one for all builds
    workload: Build/model-ranker
    expect:
      nodeSelector: {pool: gpu}
      tolerations: [{key: dedicated, value: gpu, effect: NoSchedule}]

  - name: a run's rule beats its build's
    workload:
      apiVersion: shipwright.io/v1beta1
      kind: BuildRun
      metadata: {name: model-ranker-nightly}
      spec: {build: {name: model-ranker}}
    expect:
      rules: [builds, model-builds, nightly-runs]
      nodeSelector: {pool: spot}

  - name: a run with an inline spec has no build
    workload:
      apiVersion: shipwright.io/v1beta1
      kind: BuildRun
      metadata: {name: model-scratch}
      spec: {build: {spec: {strategy: {name: buildah}}}}
    expect:
      rules: [builds]

  - name: what a run sets itself is kept
    workload:
      apiVersion: shipwright.io/v1beta1
      kind: BuildRun
      metadata: {name: web-on-arm}
      spec: {build: {name: web}, nodeSelector: {pool: arm}}
    expect:
      nodeSelector: {pool: arm}
