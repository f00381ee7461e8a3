apiVersion: v1
kind: Service
{{ include "podplacer.metadata" (list . "") }}
spec:
  selector:
    {{- include "podplacer.labels" . | nindent 4 }}
  ports:
    - {name: webhook, port: {{ .Values.service.port }}, targetPort: webhook}
