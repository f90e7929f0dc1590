{{- include "bellows.prepare" . }}
{{- with $budget := and (not .Cron) .Values.podDisruptionBudget }}
{{- if and .minAvailable .maxUnavailable }}
{{- fail "podDisruptionBudget takes minAvailable or maxUnavailable: set the other to null" }}
{{- end }}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "bellows.metadata" (dict "root" $ "annotations" .annotations) }}
spec:
  {{- pick $budget (empty .minAvailable | ternary "maxUnavailable" "minAvailable") | toYaml | trimPrefix "{}" | nindent 2 }}
  {{- with .unhealthyPodEvictionPolicy }}
  unhealthyPodEvictionPolicy: {{ quote . }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "bellows.textMap" (list (.selector | default (include "bellows.selector" $ | fromYaml))) | nindent 6 }}
{{- end }}
