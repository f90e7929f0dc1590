{{- include "bellows.prepare" . }}
{{- if .Values.deschedulerPolicy }}
apiVersion: v1
kind: ConfigMap
{{ include "bellows.metadata" (dict "root" . "name" (include "bellows.policyName" .)) }}
data:
  {{- dict "policy.yaml" (include "bellows.policy" .) | toYaml | nindent 2 }}
{{- end }}
