apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "podplacer.metadata" (list . "") }}
spec:
  maxUnavailable: 1
  # A replica that never turned ready must not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "podplacer.labels" . | nindent 6 }}
