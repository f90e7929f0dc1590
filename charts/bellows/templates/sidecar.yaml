{{- include "bellows.prepare" . }}
{{- if include "bellows.hasSidecar" . }}
apiVersion: v1
kind: ConfigMap
{{ include "bellows.metadata" (dict "root" . "name" (print (include "bellows.fullname" .) "-grpc")) }}
data:
  grpc.yaml: |
    address: 127.0.0.1:8086
    grpc_timeout: {{ .Values.providerSidecar.timeout | default "30s" | quote }}
{{- end }}
