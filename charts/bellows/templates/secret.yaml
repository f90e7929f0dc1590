{{- include "bellows.prepare" . }}
{{- $v := .Values }}
{{- if and (eq $v.cloudProvider "aws") (not ($v.operator).enabled) $v.awsAccessKeyID $v.awsSecretAccessKey (not $v.secretKeyRefNameOverride) }}
apiVersion: v1
kind: Secret
{{ include "bellows.metadata" (dict "root" .) }}
data:
  AwsAccessKeyId: {{ include "bellows.text" $v.awsAccessKeyID | b64enc | quote }}
  AwsSecretAccessKey: {{ include "bellows.text" $v.awsSecretAccessKey | b64enc | quote }}
{{- else if and (eq $v.cloudProvider "azure") (not ($v.operator).enabled) (not $v.secretKeyRefNameOverride) }}
apiVersion: v1
kind: Secret
{{ include "bellows.metadata" (dict "root" .) }}
data:
  {{- range list "SubscriptionID" "ResourceGroup" "VMType" "TenantID" "ClientID" "ClientSecret" "UserAssignedIdentityID" }}
  {{ . }}: {{ get $v (print "azure" .) | default "" | include "bellows.text" | b64enc | quote }}
  {{- end }}
{{- end }}
