{{- include "bellows.prepare" . }}
{{- $class := .Values.priorityClassName | default "" }}
{{- if and (hasPrefix "system-" $class) (ne (include "bellows.namespace" .) "kube-system") (ne (.Values.resourceQuota).create false) }}
apiVersion: v1
kind: ResourceQuota
{{ include "bellows.metadata" (dict "root" .) }}
spec:
  # A quota counts every pod of the class in its namespace, so a tight one could keep others' pods out.
  hard:
    pods: 1G
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ quote $class }}]}
{{- end }}
