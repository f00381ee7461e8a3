# No image is published: build and push one with `make image` (docs/install.md).
image:
  repository: localhost/podplacer
  # Empty: the chart's appVersion.
  tag: ""
  # sha256:… It decides what runs, whatever the tag.
  digest: ""
  pullPolicy: IfNotPresent
# As in a Pod: [{name: my-registry}]
imagePullSecrets: []

# The policy, as text (`--set-file policy=policy.yaml`, or `policy: |`) or as a map.
# Empty: the chart makes no ConfigMap, and you apply your own.
policy:

# The label of the ConfigMaps that hold policies: key=value, or several joined by commas.
watchLabelSelector: podplacer.io/policy=true

# A LabelSelector that namespaces must match besides opting in, so that two installations can split a cluster.
namespaceSelector: {}

# Lets podplacer write the ValidatingAdmissionPolicies that enforce a policy's `reservations`.
reservations:
  enabled: false

# Lets podplacer keep a MutatingAdmissionPolicy, by which the API server places Pods while podplacer is down.
fallback:
  enabled: false

# Counts the running Pods that the policy would place differently, as a metric.
drift:
  enabled: false
  # The time between counts, as a whole number of s, m or h. Empty: 10m.
  interval: ""

# The API server's --default-not-ready-toleration-seconds and --default-unreachable-toleration-seconds.
# Empty: podplacer learns them from its own Pod.
defaultTolerationSeconds:
  notReady:
  unreachable:

# Webhooks are called in the order of their registrations' names. Empty: the name of the other objects.
registrationName: ""

service:
  port: 443
ports:
  # The kubelet's number, because GKE's firewall lets the API server reach it.
  # On Fargate and on the host's network the kubelet has it, so choose another.
  webhook: 10250
  admin: 8080
# For a cluster whose API server cannot reach Pods, such as EKS with a CNI of its own.
hostNetwork: false

networkPolicy:
  enabled: false
  # Who may reach each port, as in a NetworkPolicy's `from`. Empty: anyone.
  webhookFrom: []
  adminFrom: []
  # As in a NetworkPolicy. podplacer calls only the API server. Empty: no limit.
  egress: []

# By default podplacer issues and renews its own certificates.
tls:
  # A whole number of s, m, h or d. Empty: 90d and 3650d.
  certLifetime: ""
  caLifetime: ""
  # Have cert-manager issue them instead.
  certManager: false
  # Or mount this kubernetes.io/tls Secret, whose issuer is in caBundle (PEM: `--set-file tls.caBundle=ca.crt`).
  existingSecret: ""
  caBundle: ""

monitoring:
  # For the Prometheus Operator.
  serviceMonitor: false
  alerts: false
  # A ConfigMap for Grafana's sidecar.
  dashboard: false
  # The labels by which your Prometheus and Grafana select those three.
  labels: {}

# error, warn, info or debug. Decisions are logged at info.
logLevel: info

replicas: 2
# How long a stopping replica keeps serving, while kube-proxy may still send it calls.
shutdownDelay: 20s
podAnnotations: {}
podLabels: {}
resources:
  requests:
    cpu: 50m
    memory: 32Mi
  limits:
    memory: 512Mi

# Where podplacer itself runs. Your selectors are added to this one.
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
priorityClassName: ""
