{{- /* Renders nothing. Refuses values that would be ignored, or would stop podplacer from starting. */ -}}
{{- with .Values.tls }}
  {{- if and .existingSecret .certManager }}
    {{- fail "set tls.existingSecret or tls.certManager, not both" }}
  {{- end }}
  {{- if and .existingSecret (not (contains "-----BEGIN CERTIFICATE-----" (.caBundle | default ""))) }}
    {{- fail "tls.existingSecret needs tls.caBundle, its issuer's certificate as PEM: --set-file tls.caBundle=ca.crt" }}
  {{- end }}
  {{- if and .caBundle (not .existingSecret) }}
    {{- fail "tls.caBundle is used only with tls.existingSecret" }}
  {{- end }}
  {{- if and .existingSecret (or .certLifetime .caLifetime) }}
    {{- fail "tls.certLifetime and tls.caLifetime have no effect on tls.existingSecret" }}
  {{- end }}
  {{- $cert := include "podplacer.seconds" (.certLifetime | default "90d") | int64 }}
  {{- $ca := include "podplacer.seconds" (.caLifetime | default "3650d") | int64 }}
  {{- if lt $cert (ternary 3600 10 (eq .certManager true)) }}
    {{- fail "tls.certLifetime must be at least 10s, or 1h with cert-manager" }}
  {{- end }}
  {{- if lt $ca (mul 3 $cert) }}
    {{- fail "tls.caLifetime must be at least 3 times tls.certLifetime" }}
  {{- end }}
{{- end }}
{{- with .Values.monitoring }}
  {{- if and .labels (not (or .serviceMonitor .alerts)) }}
    {{- fail "monitoring.labels needs monitoring.serviceMonitor or monitoring.alerts" }}
  {{- end }}
{{- end }}
