{{- if .Values.networkPolicy.enabled -}}
{{- $values := .Values.networkPolicy -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "podplacer.metadata" (list . "") }}
spec:
  podSelector:
    matchLabels:
      {{- include "podplacer.labels" . | nindent 6 }}
  policyTypes: [Ingress{{ if $values.egress }}, Egress{{ end }}]
  ingress:
    {{- range $port := list "webhook" "admin" }}
    - ports:
        - {port: {{ $port }}, protocol: TCP}
      {{- with get $values (printf "%sFrom" $port) }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
  {{- with $values.egress }}
  egress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
