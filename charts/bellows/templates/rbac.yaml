{{- /* A role and its binding. Takes a dict of root, rules and, for a Role, namespace. */}}
{{- define "bellows.role" }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := include "bellows.metadata" (dict "root" .root "namespace" .namespace "clusterWide" (empty .namespace)
      "annotations" (include "bellows.expand" (list .root .root.Values.rbac.annotations) | fromYaml)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ $metadata }}
rules:
  {{- concat .rules (.root.Values.rbac.additionalRules | default list) | default list | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ $metadata }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "bellows.fullname" .root | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "bellows.serviceAccountName" .root | quote }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{- if .Values.rbac.create }}
{{- $v := .Values }}
{{- $setup := include "bellows.setup" . | fromJson }}
{{- $rules := .Files.Get "files/rules.yaml" | fromYaml }}

{{- $wide := $rules.read }}
{{- if $setup.acts }}{{ $wide = concat $wide $rules.act }}{{ end }}

{{- /* Rules for the namespace of --namespace. */}}
{{- $own := list }}
{{- if $setup.priorities }}{{ $own = $rules.priorities }}{{ end }}
{{- range $object := list "status" "lease" }}
  {{- with $name := get $setup $object }}
    {{- range get $rules $object }}
      {{- if .resourceNames }}{{ $_ := set . "resourceNames" (list $name) }}{{ end }}
      {{- $own = append $own . }}
    {{- end }}
  {{- end }}
{{- end }}

{{- $apis := list }}
{{- if eq $v.cloudProvider "openshift" }}
  {{- $apis = list "machineAPI" "clusterAPI" }}
{{- else if and (eq $v.cloudProvider "clusterapi") (hasSuffix "-incluster" $v.clusterAPIMode) }}
  {{- $apis = list (eq (($v.extraEnv).CAPI_GROUP | toString) "machine.openshift.io" | ternary "machineAPI" "clusterAPI") }}
{{- end }}
{{- $machines := list }}
{{- range $apis }}{{ $machines = concat $machines (get $rules (print . ($setup.acts | ternary "" "Read"))) }}{{ end }}

{{- $local := list }}
{{- if $v.rbac.clusterScoped }}
  {{- include "bellows.role" (dict "root" . "rules" (concat $wide $machines)) }}
{{- else }}
  {{- $local = $machines }}
{{- end }}
{{- $remote := and (eq $v.cloudProvider "clusterapi") (not (hasPrefix "incluster-" $v.clusterAPIMode)) }}
{{- if or $remote (eq $setup.namespace .Release.Namespace) }}
  {{- $local = concat $local $own }}
{{- else }}
  {{- include "bellows.role" (dict "root" . "namespace" $setup.namespace "rules" $own) }}
{{- end }}
{{- include "bellows.role" (dict "root" . "namespace" .Release.Namespace "rules" $local) }}
{{- end }}
