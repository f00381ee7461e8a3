# Generated from deploy/helm/podplacer by `make manifests`. Do not edit.
---
# Source: podplacer/templates/cert-manager.yaml
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: podplacer-ca
  namespace: "podplacer-system"
  labels:
    app.kubernetes.io/name: podplacer
    app.kubernetes.io/instance: "podplacer"
spec:
  isCA: true
  commonName: podplacer CA
  secretName: podplacer-cert-manager-ca
  duration: 315360000s
  # The same key under a renewed CA keeps the certificates that replicas still serve valid.
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef:
    name: podplacer-self-signed
---
# Source: podplacer/templates/cert-manager.yaml
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: podplacer
  namespace: "podplacer-system"
  labels:
    app.kubernetes.io/name: podplacer
    app.kubernetes.io/instance: "podplacer"
spec:
  dnsNames:
    - podplacer.podplacer-system.svc
  secretName: podplacer-cert-manager-tls
  duration: 7776000s
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef:
    name: podplacer-ca
---
# Source: podplacer/templates/cert-manager.yaml
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: podplacer-self-signed
  namespace: "podplacer-system"
  labels:
    app.kubernetes.io/name: podplacer
    app.kubernetes.io/instance: "podplacer"
spec:
  selfSigned: {}
---
# Source: podplacer/templates/cert-manager.yaml
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: podplacer-ca
  namespace: "podplacer-system"
  labels:
    app.kubernetes.io/name: podplacer
    app.kubernetes.io/instance: "podplacer"
spec:
  ca:
    secretName: podplacer-cert-manager-ca

