{{- include "bellows.prepare" . }}
{{- $v := .Values }}
{{- if and (eq $v.cloudProvider "aws") (not ($v.operator).enabled) $v.awsAccessKeyID $v.awsSecretAccessKey (not $v.secretKeyRefNameOverride) }}
apiVersion: v1
kind: Secret
{{ include "bellows.metadata" (dict "root" .) }}
data:
  AwsAccessKeyId: {{ include "bellows.text" $v.awsAccessKeyID | b64enc | quote }}
  AwsSecretAccessKey: {{ include "bellows.text" $v.awsSecretAccessKey | b64enc | quote }}
{{- end }}
