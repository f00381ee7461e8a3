# No image is published: build and push one with `make image` (docs/install.md).
image:
  repository: localhost/podplacer
  # Empty: the chart's appVersion.
  tag: ""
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

# The API server's --default-not-ready-toleration-seconds and --default-unreachable-toleration-seconds.
# Set them if your cluster does, so that a rule's toleration replaces those without a conflict.
defaultTolerationSeconds:
  notReady: 300
  unreachable: 300

service:
  port: 443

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

# For the Prometheus Operator.
monitoring:
  serviceMonitor: false
  alerts: false
  # The labels by which your Prometheus selects those two.
  labels: {}

# error, warn, info or debug. Decisions are logged at info.
logLevel: info

replicas: 2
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
