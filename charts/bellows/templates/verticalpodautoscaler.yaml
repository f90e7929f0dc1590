{{- include "bellows.prepare" . }}
{{- if not (.Values.operator).enabled }}
{{- $vpa := .Values.vpa | default dict }}
{{- if and $vpa.enabled (not .Cron) }}
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
{{ include "bellows.metadata" (dict "root" .) }}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "bellows.fullname" . | quote }}}
  updatePolicy: {updateMode: {{ quote $vpa.updateMode }}}
  recommenders: [{name: {{ $vpa.recommender | default "default" | quote }}}]
  resourcePolicy:
    containerPolicies:
      {{- list (merge (dict "containerName" (include "bellows.name" .)) ($vpa.containerPolicy | default dict)) | toYaml | nindent 6 }}
{{- end }}
{{- end }}
