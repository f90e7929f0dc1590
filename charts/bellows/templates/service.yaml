{{- include "bellows.prepare" . }}
{{- if not (.Values.operator).enabled }}
{{- $service := .Values.service }}
{{- if and $service.create (not .Cron) (int (include "bellows.setup" . | fromJson).port) }}
apiVersion: v1
kind: Service
{{ include "bellows.metadata" (dict "root" . "labels" $service.labels "annotations" $service.annotations) }}
spec:
  {{- range $key := list "type" "clusterIP" "externalIPs" "loadBalancerIP" "loadBalancerSourceRanges" "ipFamilyPolicy" "ipFamilies" }}
  {{- with get $service $key }}
  {{- dict $key . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  selector:
    {{- include "bellows.textMap" (list ($service.selector | default (include "bellows.selector" . | fromYaml))) | nindent 4 }}
  ports:
    - name: {{ quote $service.portName }}
      protocol: TCP
      port: {{ int $service.servicePort }}
      targetPort: {{ (include "bellows.setup" . | fromJson).port | int }}
{{- end }}
{{- end }}
