{{- define "bellows.hasSidecar" -}}
{{ if (.Values.providerSidecar).image }}true{{ end }}
{{- end }}

{{/*
cluster-autoscaler's gRPC wrapper, as a list of one init container or none. It starts before Bellows and stops after it,
and has the same environment, mounts and security context. It checks no caller, so it listens only on loopback.
*/}}
{{- define "bellows.sidecar" -}}
{{- if include "bellows.hasSidecar" . }}
{{- $own := .Values.providerSidecar }}
{{- $args := concat (list "--address=127.0.0.1:8086") (include "bellows.groupArgs" . | fromJsonArray) }}
{{- range $own.args }}{{ $args = append $args (include "bellows.text" .) }}{{ end }}
{{- $container := omit (include "bellows.container" . | fromYaml) "resources" }}
{{- range $key, $value := dict "name" "provider" "image" $own.image "restartPolicy" "Always" "command" $own.command "args" $args "resources" $own.resources }}
  {{- if $value }}{{ $_ := set $container $key $value }}{{ end }}
{{- end }}
{{- list $container | toYaml }}
{{- end }}
{{- end }}
