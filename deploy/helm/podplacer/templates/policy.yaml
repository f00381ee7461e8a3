{{- /*
Helm has already read a map's unquoted 1.10 as 1.1, 010 as 8 and yes as true, so what was typed is lost.
Refuse such a value wherever the policy expects text. Takes (list PATH VALUE).
*/ -}}
{{- define "podplacer.refuseRetyped" -}}
  {{- $path := first . }}
  {{- $value := last . }}
  {{- $notText := "^policy\\.(version|rules\\[\\d+\\]\\.(skip|inheritFrom\\.(namespaceAnnotations|affinity))|\\w+\\[\\d+\\]\\.(patchJobs|strictTolerations)|.*\\]\\.(tolerationSeconds|weight|maxSkew|minDomains)|.*\\.(match|except(\\[\\d+\\])?)\\.(selectsNodes|hostNetwork))$" }}
  {{- if kindIs "map" $value }}
    {{- range $key, $item := $value }}
      {{- include "podplacer.refuseRetyped" (list (printf "%s.%s" $path $key) $item) }}
    {{- end }}
  {{- else if kindIs "slice" $value }}
    {{- range $index, $item := $value }}
      {{- include "podplacer.refuseRetyped" (list (printf "%s[%d]" $path $index) $item) }}
    {{- end }}
  {{- else if not (or (kindIs "string" $value) (kindIs "invalid" $value) (regexMatch $notText $path)) }}
    {{- fail (printf "%s: Helm read this as %v, which may not be what you typed. Quote it, or pass the policy as text: --set-file policy=FILE" $path $value) }}
  {{- end }}
{{- end }}

{{- with .Values.policy }}
{{- include "podplacer.refuseRetyped" (list "policy" .) -}}
{{- $text := ternary . (toYaml .) (kindIs "string" .) -}}
{{- if and (regexMatch `(?m)^reservations:\s*(#.*\s*)*(-|\[\s*\{)` $text) (not $.Values.reservations.enabled) }}
  {{- fail "the policy has reservations, which need reservations.enabled=true" }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
{{ include "podplacer.metadata" (list $ "-policy") }}
    {{- include "podplacer.policyLabels" $ | nindent 4 }}
  {{- if $.Values.reservations.enabled }}
  # Replicas that still lack --reservations would otherwise refuse a policy with reservations.
  annotations:
    podplacer.io/reservations: enabled
  {{- end }}
data:
  {{- dict "policy.yaml" $text | toYaml | nindent 2 }}
{{ end }}
