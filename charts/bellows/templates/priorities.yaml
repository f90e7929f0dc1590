{{- include "bellows.prepare" . }}
{{- if not (.Values.operator).enabled }}
{{- $setup := include "bellows.setup" . | fromJson }}
{{- $priorities := .Values.expanderPriorities }}
{{- if and $priorities $setup.priorities }}
apiVersion: v1
kind: ConfigMap
{{ include "bellows.metadata" (dict "root" . "name" "cluster-autoscaler-priority-expander" "annotations" .Values.priorityConfigMapAnnotations) }}
data:
  {{- if kindIs "string" $priorities }}
  priorities: {{ quote $priorities }}
  {{- else }}
  priorities: |-
    {{- range $priority, $patterns := $priorities }}
    {{ int $priority }}: {{ toJson $patterns }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
