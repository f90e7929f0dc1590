{{- include "bellows.prepare" . }}
{{- if not (.Values.operator).enabled }}
{{- $monitor := .Values.serviceMonitor }}
{{- if and $monitor.enabled (not .Cron) }}
---
apiVersion: {{ $monitor.apiVersion | default "monitoring.coreos.com/v1" | quote }}
kind: ServiceMonitor
{{ include "bellows.metadata" (dict "root" . "name" $monitor.name "namespace" $monitor.namespace
     "labels" (include "bellows.textMap" (list $monitor.selector $monitor.additionalLabels) | fromYaml) "annotations" $monitor.annotations) }}
spec:
  {{- with $monitor.jobLabel }}
  jobLabel: {{ . }}
  {{- end }}
  namespaceSelector:
    matchNames: [{{ quote (include "bellows.namespace" .) }}]
  selector:
    matchLabels:
      {{- include "bellows.selector" . | nindent 6 }}
  endpoints:
    - port: {{ quote .Values.service.portName }}
      path: {{ quote $monitor.path }}
      {{- with $monitor.interval }}
      interval: {{ quote . }}
      {{- end }}
      {{- with $monitor.honorLabels }}
      honorLabels: true
      {{- end }}
      {{- if .Alone }}
      scheme: https
      tlsConfig:
        insecureSkipVerify: {{ ne (toString $monitor.insecureSkipVerify) "false" }}{{/* By default the certificate is self-signed. */}}
        {{- with $monitor.serverName }}
        serverName: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key := list "relabelings" "metricRelabelings" }}
      {{- with get $monitor $key }}
      {{- tpl (dict $key . | toYaml) $ | nindent 6 }}
      {{- end }}
      {{- end }}
{{- end }}

{{- $rule := .Values.prometheusRule }}
{{- if $rule.enabled }}
{{- $rules := tpl ($rule.rules | default list | toYaml) . | fromYamlArray }}
{{- if and $rule.alerts (not .Cron) }}
{{- $release := printf "namespace=%q,service=%q" (include "bellows.namespace" .) (include "bellows.fullname" .) }}
{{- $rules = concat (.Files.Get "files/alerts.yaml" | replace "RELEASE" $release | fromYamlArray) $rules }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "bellows.metadata" (dict "root" . "namespace" $rule.namespace "labels" $rule.additionalLabels) }}
spec:
  groups:
    - name: {{ include "bellows.fullname" . | quote }}
      {{- with $rule.interval }}
      interval: {{ quote . }}
      {{- end }}
      rules:
        {{- toYaml $rules | nindent 8 }}
{{- end }}

{{- $dashboard := .Values.grafanaDashboard | default dict }}
{{- if $dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "bellows.metadata" (dict "root" . "name" (print (include "bellows.fullname" .) "-dashboard")
     "namespace" $dashboard.namespace "labels" ($dashboard.labels | default (dict "grafana_dashboard" "1"))) }}
data:
  bellows.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
{{- end }}
