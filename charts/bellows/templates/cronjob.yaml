{{- include "bellows.prepare" . }}
{{- if .Cron }}
{{- $v := .Values }}
apiVersion: {{ $v.cronJobApiVersion | default "batch/v1" | quote }}
kind: CronJob
{{ include "bellows.metadata" (dict "root" . "name" (include "bellows.cronJobName" .) "labels" $v.cronJobLabels "annotations" $v.cronJobAnnotations) }}
spec:
  schedule: {{ $v.schedule | default "*/2 * * * *" | quote }}
  concurrencyPolicy: Forbid
  {{- range $key, $value := pick $v "timeZone" "suspend" "startingDeadlineSeconds" }}
  {{- with $value }}
  {{ $key }}: {{ eq $key "startingDeadlineSeconds" | ternary (int .) . | toJson }}
  {{- end }}
  {{- end }}
  {{- range $key, $value := pick $v "successfulJobsHistoryLimit" "failedJobsHistoryLimit" }}
  {{- if not (kindIs "invalid" $value) }}
  {{ $key }}: {{ int $value }}
  {{- end }}
  {{- end }}
  jobTemplate:
    {{- if or $v.jobLabels $v.jobAnnotations }}
    metadata:
      labels:
        {{- include "bellows.textMap" (list $v.jobLabels) | nindent 8 }}
      annotations:
        {{- include "bellows.textMap" (list $v.jobAnnotations) | nindent 8 }}
    {{- end }}
    spec:
      backoffLimit: 0
      {{- range $key, $value := pick $v "ttlSecondsAfterFinished" "activeDeadlineSeconds" }}
      {{- with $value }}
      {{ $key }}: {{ int . }}
      {{- end }}
      {{- end }}
      template:
        {{- include "bellows.podTemplate" . | nindent 8 }}
{{- end }}
