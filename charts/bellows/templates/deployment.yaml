{{- include "bellows.prepare" . }}
{{- if not (.Values.operator).enabled }}
{{- if not .Cron }}
{{- $v := .Values }}
{{- $selector := include "bellows.selector" . | fromYaml }}
apiVersion: apps/v1
kind: Deployment
{{ include "bellows.metadata" (dict "root" . "annotations" $v.deployment.annotations) }}
spec:
  replicas: {{ int $v.replicaCount }}
  revisionHistoryLimit: {{ int $v.revisionHistoryLimit }}
  {{- with $v.updateStrategy }}
  strategy:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "bellows.textMap" (empty $v.deployment.selector | ternary (list $selector $v.podLabels) (list $v.deployment.selector)) | nindent 6 }}
  template:
    {{- include "bellows.podTemplate" . | nindent 4 }}
{{- end }}
{{- end }}
