{{- if .Values.tls.certManager -}}
{{- $name := include "podplacer.name" . -}}
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "podplacer.metadata" (list . "-self-signed") }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "podplacer.metadata" (list . "-ca") }}
spec:
  isCA: true
  commonName: podplacer CA
  secretName: {{ $name }}-cert-manager-ca
  duration: {{ include "podplacer.seconds" (.Values.tls.caLifetime | default "3650d") }}s
  # The same key under a renewed CA keeps the certificates that replicas still serve valid.
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef:
    name: {{ $name }}-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "podplacer.metadata" (list . "-ca") }}
spec:
  ca:
    secretName: {{ $name }}-cert-manager-ca
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "podplacer.metadata" (list . "") }}
spec:
  dnsNames:
    - {{ $name }}.{{ .Release.Namespace }}.svc
  secretName: {{ include "podplacer.mountedSecret" . }}
  duration: {{ include "podplacer.seconds" (.Values.tls.certLifetime | default "90d") }}s
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef:
    name: {{ $name }}-ca
{{- end }}
