# A build Pod in the shape that Shipwright and Tekton give it, after the API server's defaults.
apiVersion: v1
kind: Pod
metadata:
  name: b42-run-7xk2p-pod
  namespace: n42
  labels:
    app.kubernetes.io/managed-by: tekton-pipelines
    build.shipwright.io/generation: "3"
    build.shipwright.io/name: b42
    buildrun.shipwright.io/generation: "1"
    buildrun.shipwright.io/name: b42-run
    clusterbuildstrategy.shipwright.io/generation: "1"
    clusterbuildstrategy.shipwright.io/name: buildkit
    team: t42
    tekton.dev/taskRun: b42-run-7xk2p
  annotations:
    pipeline.tekton.dev/release: 1a2b3c4
    container.apparmor.security.beta.kubernetes.io/step-build: unconfined
  ownerReferences:
    - {apiVersion: tekton.dev/v1, kind: TaskRun, name: b42-run-7xk2p, uid: 0b6f4c0e-58a1-4f0b-8d1e-6a3c2e9f7d10, controller: true, blockOwnerDeletion: true}
spec:
  restartPolicy: Never
  serviceAccountName: default
  schedulerName: default-scheduler
  dnsPolicy: ClusterFirst
  activeDeadlineSeconds: 5400
  terminationGracePeriodSeconds: 30
  enableServiceLinks: true
  tolerations:
    - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
    - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  containers:
    - &step
      name: step-source
      image: registry.example/shipwright/git@sha256:4f1d2c3b4a5968778695a4b3c2d1e0f14f1d2c3b4a5968778695a4b3c2d1e0f1
      command: [/tekton/bin/entrypoint]
      args: [-wait_file, /tekton/downward/ready, -post_file, /tekton/run/0/out, -termination_path, /tekton/termination,
             -step_metadata_dir, /tekton/run/0/status, -results, "shp-source-commit-sha,shp-image-digest,shp-image-size",
             -entrypoint, /ko-app/step, --, --url, "https://git.example/team/app", --target, /workspace/source]
      env:
        - {name: HOME, value: /shared-home}
        - {name: DOCKER_CONFIG, value: /tekton/home/.docker}
        - {name: PARAM_SOURCE_CONTEXT, value: /workspace/source}
        - {name: PARAM_OUTPUT_IMAGE, value: "registry.example/team/app:latest"}
      resources:
        requests: {cpu: 250m, memory: 128Mi}
        limits: {cpu: "1", memory: 1Gi}
      volumeMounts:
        - {name: workspace, mountPath: /workspace}
        - {name: home, mountPath: /tekton/home}
        - {name: results, mountPath: /tekton/results}
        - {name: bin, mountPath: /tekton/bin, readOnly: true}
        - {name: run, mountPath: /tekton/run/0}
      terminationMessagePath: /tekton/termination
      terminationMessagePolicy: File
      imagePullPolicy: IfNotPresent
      securityContext: {runAsUser: 1000, runAsGroup: 1000, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
    - {<<: *step, name: step-build}
    - {<<: *step, name: step-push}
  volumes:
    - {name: workspace, emptyDir: {}}
    - {name: home, emptyDir: {}}
    - {name: results, emptyDir: {}}
    - {name: bin, emptyDir: {}}
    - {name: run, emptyDir: {}}
