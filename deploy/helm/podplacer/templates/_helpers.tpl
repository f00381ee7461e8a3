{{/* The name of nearly every object. Helm's limit of 53 leaves room for a suffix. */}}
{{- define "podplacer.name" -}}
{{- if contains "podplacer" .Release.Name -}}
{{ .Release.Name }}
{{- else -}}
{{ printf "podplacer-%s" .Release.Name | trunc 53 | trimSuffix "-" }}
{{- end -}}
{{- end }}

{{- define "podplacer.registrationName" -}}
{{ .Values.registrationName | default (include "podplacer.name" .) }}
{{- end }}

{{- define "podplacer.image" -}}
{{- with .Values.image -}}
{{- $tag := .tag | default (ternary $.Chart.AppVersion "" (empty .digest)) -}}
{{ .repository }}{{ with $tag }}:{{ . }}{{ end }}{{ with .digest }}@{{ . }}{{ end }}
{{- end -}}
{{- end }}

{{- define "podplacer.labels" -}}
app.kubernetes.io/name: podplacer
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The metadata of a namespaced object. Takes (list $ NAME-SUFFIX), and ends inside `labels`. */}}
{{- define "podplacer.metadata" -}}
{{- $ := first . -}}
metadata:
  name: {{ include "podplacer.name" $ }}{{ last . }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "podplacer.labels" $ | nindent 4 }}
{{- end }}

{{- define "podplacer.clusterMetadata" -}}
metadata:
  name: {{ include "podplacer.name" . }}
  labels:
    {{- include "podplacer.labels" . | nindent 4 }}
{{- end }}

{{/* watchLabelSelector as a map. */}}
{{- define "podplacer.policyLabels" -}}
{{- $labels := dict -}}
{{- range splitList "," .Values.watchLabelSelector -}}
{{- $_ := set $labels (splitList "=" . | first) (splitList "=" . | last) -}}
{{- end -}}
{{ toYaml $labels }}
{{- end }}

{{/* The Secret that holds a pair issued by someone else. Empty when podplacer issues its own. */}}
{{- define "podplacer.mountedSecret" -}}
{{- if .Values.tls.certManager -}}
{{ include "podplacer.name" . }}-cert-manager-tls
{{- else -}}
{{ .Values.tls.existingSecret }}
{{- end -}}
{{- end }}

{{/* A time such as 90d, in seconds. */}}
{{- define "podplacer.seconds" -}}
{{ mul (regexFind "[0-9]+" .) (get (dict "s" 1 "m" 60 "h" 3600 "d" 86400) (trunc -1 .)) }}
{{- end }}

{{/* A LabelSelector, in the syntax of `kubectl -l`. */}}
{{- define "podplacer.selectorText" -}}
{{- $terms := list -}}
{{- range $key, $value := .matchLabels -}}
  {{- $terms = append $terms (printf "%s=%s" $key $value) -}}
{{- end -}}
{{- range .matchExpressions -}}
  {{- $set := printf "%s %s (%s)" .key (lower .operator) (join "," .values) -}}
  {{- $terms = append $terms (get (dict "Exists" .key "DoesNotExist" (print "!" .key)) .operator | default $set) -}}
{{- end -}}
{{- join "," $terms -}}
{{- end }}
