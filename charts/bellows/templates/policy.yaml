{{- if .Values.deschedulerPolicy }}
apiVersion: v1
kind: ConfigMap
{{ include "bellows.metadata" (dict "root" . "name" (print (include "bellows.fullname" .) "-policy")) }}
data:
  {{- dict "policy.yaml" (include "bellows.policy" .) | toYaml | nindent 2 }}
{{- end }}
