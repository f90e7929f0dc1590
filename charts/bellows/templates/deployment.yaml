{{- $v := .Values }}
{{- $selector := include "bellows.selector" . | fromYaml }}
{{- $port := (include "bellows.setup" . | fromJson).port | int }}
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
    metadata:
      labels:
        {{- include "bellows.textMap" (list $selector $v.additionalLabels $v.podLabels) | nindent 8 }}
      {{- with $v.podAnnotations }}
      annotations:
        {{- include "bellows.textMap" (list .) | nindent 8 }}
      {{- end }}
    spec:
      {{- include "bellows.pod" . | nindent 6 }}
      containers:
        - {{ include "bellows.container" . | indent 10 | trim }}
          command:
            - ./cluster-autoscaler
            {{- include "bellows.args" . | fromJsonArray | toYaml | nindent 12 }}
          ports:
            - containerPort: {{ $port }}
          livenessProbe:
            httpGet: {path: /health-check, port: {{ $port }}}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: {{ $port }}}
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
