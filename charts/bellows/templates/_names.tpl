{{/*
Names and selectors are those of cluster-autoscaler's chart or, for descheduling alone, the descheduler's. A selector
cannot change, and cloud identities are bound to the service account's name.

Under helm upgrade --reuse-values, that chart's defaults replace values.yaml. So a value of Bellows' own may be
absent: read it as (.Values.parent).key, and give its absence a meaning.
*/}}

{{- define "bellows.wholeName" -}}
{{ .Values.nameOverride | default (and (.Values.operator).enabled "operator") | default (and .Records "recorder") | default (.Alone | empty | ternary (print .Values.cloudProvider "-cluster-autoscaler") "descheduler") }}
{{- end }}

{{- define "bellows.name" -}}
{{ include "bellows.wholeName" . | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "bellows.fullname" -}}
{{- $joined := list .Release.Name (include "bellows.wholeName" .) | uniq | join "-" -}}
{{- if and .Alone (contains (include "bellows.wholeName" .) .Release.Name) }}{{ $joined = .Release.Name }}{{ end -}}
{{ .Values.fullnameOverride | default $joined | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* It leaves room for the suffix of the Jobs. */}}
{{- define "bellows.cronJobName" -}}
{{ include "bellows.fullname" . | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "bellows.namespace" -}}
{{ .Values.namespaceOverride | default .Release.Namespace }}
{{- end }}

{{- define "bellows.serviceAccountName" -}}
{{- $account := .Values.rbac.serviceAccount -}}
{{ $account.name | default ($account.create | ternary (include "bellows.fullname" .) "default") }}
{{- end }}

{{- define "bellows.selector" -}}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/name: {{ include "bellows.name" . | quote }}
{{- end }}

{{/* A value as text. Helm reads a file's numbers as floats, and would print a million as 1e+06. */}}
{{- define "bellows.text" -}}
{{ if kindIs "float64" . }}{{ toJson . }}{{ else if not (kindIs "invalid" .) }}{{ . }}{{ end }}
{{- end }}

{{/* A list of maps as one map of text. A later key wins. */}}
{{- define "bellows.textMap" -}}
{{- $all := dict }}
{{- range . }}{{ range $key, $value := . }}{{ $_ := set $all $key (include "bellows.text" $value) }}{{ end }}{{ end }}
{{- toYaml $all }}
{{- end }}

{{/* A map whose keys and values are templates. Takes (list $ map). */}}
{{- define "bellows.expand" -}}
{{- $root := first . }}{{ $all := dict }}
{{- range $key, $value := last . }}{{ $_ := set $all (tpl $key $root) (tpl (include "bellows.text" $value) $root) }}{{ end }}
{{- toYaml $all }}
{{- end }}

{{/* An object's metadata. Takes a dict of root and, if need be, name, namespace, clusterWide, labels and annotations. */}}
{{- define "bellows.metadata" -}}
{{- $root := .root -}}
{{- $own := dict "app.kubernetes.io/managed-by" $root.Release.Service "helm.sh/chart" (print "bellows-" $root.Chart.Version | replace "+" "_") -}}
metadata:
  name: {{ .name | default (include "bellows.fullname" $root) | quote }}
  {{- if not .clusterWide }}
  namespace: {{ .namespace | default (include "bellows.namespace" $root) | quote }}
  {{- end }}
  labels:
    {{- include "bellows.textMap" (list (include "bellows.selector" $root | fromYaml) $own $root.Values.additionalLabels $root.Values.commonLabels .labels) | nindent 4 }}
  {{- with .annotations }}
  annotations:
    {{- include "bellows.textMap" (list .) | nindent 4 }}
  {{- end }}
{{- end }}

{{- define "bellows.image" -}}
{{- $repository := .Values.image.repository | default "" }}
{{- if or (not $repository) (regexMatch "(/autoscaling|^k8s\\.[^/]+)/cluster-autoscaler(-[a-z0-9]+)?$|/descheduler/descheduler$" $repository) }}
{{- fail (print "image.repository must name an image of Bellows, and " ($repository | empty | ternary "it is empty" "this one is cluster-autoscaler's or the descheduler's") `.
None is published yet, so push one to your own registry from a clone of Bellows:

    make push IMAGE=registry.example/bellows

and then add to this command:

    --set image.repository=registry.example/bellows --set image.tag=` .Chart.AppVersion "\n") }}
{{- end }}
{{- $repository }}:{{ include "bellows.text" .Values.image.tag | default .Chart.AppVersion }}
{{- end }}
