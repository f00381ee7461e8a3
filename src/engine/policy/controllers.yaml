# The built-in controllers, in the format that users write. The first match wins, so a new one goes
# last: no workload that has an identity may get another.
version: 1
controllers:
  - name: fleet
    components:
      # A git Job's pod template has no labels at all.
      - {name: git-sync, match: {container: fleet, serviceAccount: git-*}}
      - {name: fleet-controller, match: {podSelector: "app=fleet-controller,fleet.cattle.io/shard-id"}}
      - {name: gitjob, match: {podSelector: "app=gitjob,fleet.cattle.io/shard-id"}}
      - {name: helmops, match: {podSelector: "app=helmops,fleet.cattle.io/shard-id"}}
      - {name: fleet-agent, match: {podSelector: app=fleet-agent}}
      - {name: fleet-job, match: {podSelector: app=fleet-job}}
    shard:
      - {flag: --label, key: fleet.cattle.io/shard-ref}
      - {label: fleet.cattle.io/shard-id}
    build: [{flag: --label, key: fleet.cattle.io/repo-name}]

  - name: flux
    components:
      - {name: source-controller, match: {container: manager, serviceAccount: source-controller}}
      - {name: source-controller, match: {container: manager, podSelector: app=source-controller}}
      - {name: kustomize-controller, match: {container: manager, serviceAccount: kustomize-controller}}
      - {name: kustomize-controller, match: {container: manager, podSelector: app=kustomize-controller}}
      - {name: helm-controller, match: {container: manager, serviceAccount: helm-controller}}
      - {name: helm-controller, match: {container: manager, podSelector: app=helm-controller}}
      - {name: notification-controller, match: {container: manager, serviceAccount: notification-controller}}
      - {name: notification-controller, match: {container: manager, podSelector: app=notification-controller}}
      - {name: image-reflector-controller, match: {container: manager, serviceAccount: image-reflector-controller}}
      - {name: image-reflector-controller, match: {container: manager, podSelector: app=image-reflector-controller}}
      - {name: image-automation-controller, match: {container: manager, serviceAccount: image-automation-controller}}
      - {name: image-automation-controller, match: {container: manager, podSelector: app=image-automation-controller}}
      - {name: source-watcher, match: {container: manager, serviceAccount: source-watcher}}
      - {name: source-watcher, match: {container: manager, podSelector: app=source-watcher}}
    shard: &flux-shard [{flag: --watch-label-selector, key: sharding.fluxcd.io/*}]

  - name: flux-v1
    components:
      - {name: flux, match: {podSelector: app=flux}}
      - {name: flux, match: {podSelector: name=flux}}
      - {name: memcached, match: {podSelector: app=flux-memcached}}
      - {name: memcached, match: {podSelector: name=memcached, namespace: flux}}

  - name: knative-operator
    components:
      - {name: webhook, match: {podSelector: "app.kubernetes.io/name=knative-operator,app=operator-webhook"}}
      - {name: operator, match: {podSelector: name=knative-operator}}

  # Before tekton, whose labels its Pods carry too.
  - name: shipwright
    components: [{name: build, match: {podSelector: buildrun.shipwright.io/name}}]
    build: [{label: build.shipwright.io/name}]
    run: [{label: buildrun.shipwright.io/name}]
    strictTolerations: true

  - name: tekton
    components:
      - {name: task, match: {podSelector: tekton.dev/taskRun}}
      # The affinity assistant, whose node the task Pods must share.
      - {name: task, match: {podSelector: tekton.dev/pipelineRun}}
    build: [{label: tekton.dev/pipeline}, {label: tekton.dev/task}]
    run: [{label: tekton.dev/pipelineRun}, {label: tekton.dev/taskRun}]

  - name: argo-workflows
    components: [{name: step, match: {podSelector: workflows.argoproj.io/workflow}}]
    run: [{label: workflows.argoproj.io/workflow}]

  - name: gitlab-runner
    components: [{name: job, match: {podSelector: job.runner.gitlab.com/pod}}]
    shard: [{label: manager.runner.gitlab.com/name}]
    build: [{label: project.runner.gitlab.com/name}]

  - name: actions-runner
    components: [{name: runner, match: {podSelector: actions-ephemeral-runner=True}}]
    shard: [{label: actions.github.com/scale-set-name}]

  - name: cert-manager
    components: [{name: http01-solver, match: {podSelector: acme.cert-manager.io/http01-solver=true}}]

  - name: velero
    components:
      - {name: maintenance, match: {podSelector: velero.io/repo-name}}
      - {name: data-mover, match: {podSelector: velero.io/data-upload}}
      - {name: data-mover, match: {podSelector: velero.io/data-download}}

  # These two replace a live Job that differs from the one they want.
  - name: k3s-helm
    components: [{name: job, match: {podSelector: helmcharts.helm.cattle.io/chart}}]
    build: [{label: helmcharts.helm.cattle.io/chart}]
    patchJobs: false

  - name: olm
    components: [{name: unpack, match: {podSelector: operatorframework.io/bundle-unpack-ref}}]
    patchJobs: false

  # The community chart's name for one service account; its others are those above. This is a second
  # entry, so that the controllers in between keep every workload that they had.
  - name: flux
    components:
      - {name: source-watcher, match: {container: manager, serviceAccount: source-watcher-controller}}
    shard: *flux-shard

  # Before airflow, whose Spark operator gives these Pods the labels of its task.
  - name: spark
    components:
      - {name: driver, match: {podSelector: spark-role=driver}}
      - {name: executor, match: {podSelector: spark-role=executor}}
    build: [{label: spark-app-name}]
    run: [{label: spark-app-selector}]

  - name: ray
    components:
      - {name: head, match: {podSelector: ray.io/node-type=head}}
      - {name: worker, match: {podSelector: ray.io/node-type=worker}}
    shard: [{label: ray.io/group}]
    run: [{label: ray.io/cluster}]

  # Neither of these two compares a live Job with its template, so their Jobs may be patched.
  - name: jobset
    components: [{name: replicated-job, match: {podSelector: jobset.sigs.k8s.io/jobset-name}}]
    shard: [{label: jobset.sigs.k8s.io/replicatedjob-name}]
    run: [{label: jobset.sigs.k8s.io/jobset-name}]

  - name: keda
    components: [{name: scaled-job, match: {podSelector: scaledjob.keda.sh/name}}]
    build: [{label: scaledjob.keda.sh/name}]

  - name: airflow
    components:
      # The Kubernetes executor's, one for each task.
      - {name: worker, match: {podSelector: kubernetes_executor=True}}
      - {name: pod-operator, match: {podSelector: kubernetes_pod_operator=True}}
      # Celery's, from Airflow's own chart.
      - {name: worker, match: {podSelector: "tier=airflow,component=worker"}}
    build: [{label: dag_id}]
    run: [{label: run_id}]

  # This is a second entry, so that the controllers in between keep every workload that they had.
  - name: spark
    components: [{name: connect-server, match: {podSelector: spark-role=connect-server}}]
    build: [{label: spark-app-name}]
    run: [{label: spark-app-selector}]
