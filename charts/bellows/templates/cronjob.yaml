{{- if include "bellows.cron" . }}
apiVersion: batch/v1
kind: CronJob
{{- /* A CronJob's name leaves room for the suffix of its Jobs. */}}
{{ include "bellows.metadata" (dict "root" . "name" (include "bellows.fullname" . | trunc 52 | trimSuffix "-")) }}
spec:
  schedule: {{ .Values.schedule | default "*/2 * * * *" | quote }}
  concurrencyPolicy: Forbid
  {{- with pick .Values "timeZone" "suspend" "startingDeadlineSeconds" "successfulJobsHistoryLimit" "failedJobsHistoryLimit" }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        {{- include "bellows.podTemplate" . | nindent 8 }}
{{- end }}
