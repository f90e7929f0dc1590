{{- if not (.Values.operator).enabled }}
{{- $monitor := .Values.serviceMonitor }}
{{- if and $monitor.enabled (not (include "bellows.cron" .)) }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "bellows.metadata" (dict "root" . "namespace" $monitor.namespace "labels" $monitor.selector "annotations" $monitor.annotations) }}
spec:
  namespaceSelector:
    matchNames: [{{ quote .Release.Namespace }}]
  selector:
    matchLabels:
      {{- include "bellows.selector" . | nindent 6 }}
  endpoints:
    - port: {{ quote .Values.service.portName }}
      path: {{ quote $monitor.path }}
      interval: {{ quote $monitor.interval }}
      {{- if include "bellows.alone" . }}
      scheme: https
      tlsConfig: {insecureSkipVerify: true}{{/* The certificate is self-signed. */}}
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
{{- if and $rule.alerts (not (include "bellows.cron" .)) }}
{{- $release := printf "namespace=%q,service=%q" .Release.Namespace (include "bellows.fullname" .) }}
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
