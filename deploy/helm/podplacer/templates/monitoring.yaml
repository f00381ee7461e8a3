{{- define "podplacer.monitoringMetadata" -}}
{{ include "podplacer.metadata" (list . "") }}
    {{- with .Values.monitoring.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}

{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: v1
kind: Service
{{ include "podplacer.metadata" (list . "-metrics") }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  selector:
    {{- include "podplacer.labels" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: admin}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "podplacer.monitoringMetadata" . }}
spec:
  selector:
    matchLabels:
      {{- include "podplacer.labels" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: metrics
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "podplacer.monitoringMetadata" . }}
spec:
  {{- .Files.Get "alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
{{ include "podplacer.metadata" (list . "-dashboard") }}
    {{- merge (dict) (.Values.monitoring.labels | default dict) (dict "grafana_dashboard" "1") | toYaml | nindent 4 }}
data:
  podplacer.json: |
    {{- .Files.Get "dashboard.json" | trim | nindent 4 }}
{{- end }}
