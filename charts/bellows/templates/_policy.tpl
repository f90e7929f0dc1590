{{/* The ConfigMap that holds the policy, or empty if the release has none. */}}
{{- define "bellows.policyName" -}}
{{ if .Alone }}{{ include "bellows.fullname" . }}{{ else if .Values.deschedulerPolicy }}{{ include "bellows.fullname" . }}-policy{{ end }}
{{- end }}

{{/* The policy's file. One that is given as values may use templates. */}}
{{- define "bellows.policy" -}}
{{- $policy := .Values.deschedulerPolicy }}
{{- if kindIs "string" $policy }}
{{- $policy }}
{{- else }}
{{- $header := dict "apiVersion" (.Values.deschedulerPolicyAPIVersion | default "descheduler/v1alpha2") "kind" "DeschedulerPolicy" }}
{{- tpl (merge (deepCopy $policy) $header | toYaml) . }}
{{- end }}
{{- end }}

{{/* The arguments that the policy and the descheduler's values call for, as a JSON list. */}}
{{- define "bellows.policyArgs" -}}
{{- $v := .Values }}{{ $args := list }}
{{- if include "bellows.policyName" . }}
  {{- $args = append (rest ($v.command | default (list ""))) "--policy-config-file=/policy-dir/policy.yaml" }}
  {{- $interval := $v.deschedulingInterval | default (ternary "5m" "" .Alone) }}
  {{- if and $interval (not .Cron) }}{{ $args = append $args (print "--descheduling-interval=" $interval) }}{{ end }}
{{- end }}
{{- range $name, $value := $v.cmdOptions }}
  {{- $args = append $args (print "--" $name (kindIs "invalid" $value | ternary "" "=") (include "bellows.text" $value)) }}
{{- end }}
{{- if and ($v.leaderElection).enabled (not .Cron) }}
  {{- $args = append $args "--leader-elect=true" }}
  {{- /* The descheduler's chart still takes resourceNamespace under its first, misspelt name. */}}
  {{- $election := merge (dict "resourceNamespace" ($v.leaderElection.resourceNamescape | default "")) $v.leaderElection }}
  {{- range $key := list "leaseDuration" "renewDeadline" "retryPeriod" "resourceLock" "resourceName" "resourceNamespace" }}
    {{- with get $election $key }}{{ $args = append $args (print "--leader-elect-" (kebabcase $key) "=" .) }}{{ end }}
  {{- end }}
{{- end }}
{{- toJson $args }}
{{- end }}
