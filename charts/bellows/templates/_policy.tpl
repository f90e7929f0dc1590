{{/* "true" if the release only deschedules, and otherwise empty. */}}
{{- define "bellows.alone" -}}
{{ if and .Values.deschedulerPolicy (not .Values.cloudProvider) }}true{{ end }}
{{- end }}

{{/* "true" if a CronJob takes the Deployment's place, and otherwise empty. */}}
{{- define "bellows.cron" -}}
{{ if eq (toString .Values.kind) "CronJob" }}true{{ end }}
{{- end }}

{{/* The policy's file. */}}
{{- define "bellows.policy" -}}
{{- $policy := .Values.deschedulerPolicy }}
{{- if kindIs "string" $policy }}
{{- $policy }}
{{- else }}
{{- $header := dict "apiVersion" (.Values.deschedulerPolicyAPIVersion | default "descheduler/v1alpha2") "kind" "DeschedulerPolicy" }}
{{- merge (deepCopy $policy) $header | toYaml }}
{{- end }}
{{- end }}

{{/* The arguments that the policy calls for, as a JSON list. */}}
{{- define "bellows.policyArgs" -}}
{{- $alone := include "bellows.alone" . }}{{ $cron := include "bellows.cron" . }}{{ $args := list }}
{{- if and $cron (not $alone) }}
{{- fail "kind CronJob is for descheduling alone: set deschedulerPolicy, and no cloudProvider" }}
{{- end }}
{{- if .Values.deschedulerPolicy }}
  {{- $args = list "--policy-config-file=/policy-dir/policy.yaml" }}
  {{- $interval := .Values.deschedulingInterval | default (empty $alone | ternary "" "5m") }}
  {{- if and $interval (not $cron) }}{{ $args = append $args (print "--descheduling-interval=" $interval) }}{{ end }}
  {{- if and $alone (not $cron) }}
    {{- $args = concat $args (list "--leader-elect=true" (print "--leader-elect-resource-namespace=" .Release.Namespace)) }}
  {{- end }}
{{- end }}
{{- toJson $args }}
{{- end }}
