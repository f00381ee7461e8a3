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
  {{- if and .labels (not (or .serviceMonitor .alerts .dashboard)) }}
    {{- fail "monitoring.labels needs monitoring.serviceMonitor, monitoring.alerts or monitoring.dashboard" }}
  {{- end }}
{{- end }}
{{- if and (hasKey .Values "enabled") (not .Values.enabled) }}
  {{- fail "enabled=false works only in a parent chart whose dependency has `condition: podplacer.enabled`" }}
{{- end }}
{{- $ports := list (int .Values.ports.webhook) (int .Values.ports.admin) }}
{{- if eq (first $ports) (last $ports) }}
  {{- fail "ports.webhook and ports.admin must differ" }}
{{- end }}
{{- if and .Values.hostNetwork (has 10250 $ports) }}
  {{- fail "on the host's network 10250 is the kubelet's port: set ports.webhook and ports.admin to ones that are free on your nodes" }}
{{- end }}
{{- with .Values.networkPolicy }}
  {{- if and .enabled $.Values.hostNetwork }}
    {{- fail "a NetworkPolicy has no effect on the host's network" }}
  {{- end }}
  {{- if and (or .webhookFrom .adminFrom .egress) (not .enabled) }}
    {{- fail "networkPolicy.webhookFrom, adminFrom and egress need networkPolicy.enabled" }}
  {{- end }}
{{- end }}
{{- if gt (include "podplacer.seconds" .Values.shutdownDelay | int64) 600 }}
  {{- fail "shutdownDelay must be at most 10m" }}
{{- end }}
{{- range $key, $_ := include "podplacer.labels" . | fromYaml }}
  {{- if hasKey ($.Values.podLabels | default dict) $key }}
    {{- fail (printf "podLabels cannot set %s, by which the Deployment and the Service find their Pods" $key) }}
  {{- end }}
{{- end }}
{{- with .Values.drift.interval }}
  {{- if not $.Values.drift.enabled }}
    {{- fail "drift.interval needs drift.enabled" }}
  {{- end }}
  {{- $seconds := include "podplacer.seconds" . | int64 }}
  {{- if or (lt $seconds 1) (gt $seconds 86400) }}
    {{- fail "drift.interval must be from 1s to 24h" }}
  {{- end }}
{{- end }}
{{- if and (kindIs "string" .Values.policy) (regexMatch `^[^\s:]+\.(ya?ml|json)$` (toString .Values.policy)) }}
  {{- fail "policy is a file's name, not its text: use --set-file" }}
{{- end }}
