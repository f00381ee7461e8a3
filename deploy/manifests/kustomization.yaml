# The chart with its default values, for `kubectl apply -k`. docs/install.md shows how to set the image.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - podplacer.yaml
