apiVersion: v1
kind: Namespace
metadata:
  name: podplacer-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
