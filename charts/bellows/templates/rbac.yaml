{{- include "bellows.prepare" . }}
{{- /* A role and its binding. Takes a dict of root, rules and, for a Role, namespace. One with a suffix is an extra. */}}
{{- define "bellows.role" }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $name := print (include "bellows.fullname" .root) (.suffix | default "") }}
{{- $metadata := include "bellows.metadata" (dict "root" .root "name" $name "namespace" .namespace "clusterWide" (empty .namespace)
      "annotations" (include "bellows.expand" (list .root .root.Values.rbac.annotations) | fromYaml)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ $metadata }}
rules:
  {{- concat .rules (empty .suffix | ternary .root.Values.rbac.additionalRules list | default list) | default list | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ $metadata }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ quote $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "bellows.serviceAccountName" .root | quote }}
    namespace: {{ include "bellows.namespace" .root | quote }}
{{- end }}

{{- if and .Values.rbac.create (not (.Values.operator).enabled) }}
{{- $v := .Values }}
{{- $setup := include "bellows.setup" . | fromJson }}
{{- $rules := .Files.Get "files/rules.yaml" | fromYaml }}

{{- $scales := .Alone | empty }}
{{- $wide := $scales | ternary $rules.read $rules.aloneRead }}
{{- if $setup.acts }}{{ $wide = concat $wide ($scales | ternary $rules.act $rules.aloneAct) }}{{ end }}
{{- if and $scales $setup.acts $setup.deletionCost }}{{ $wide = concat $wide $rules.deletionCost }}{{ end }}
{{- if and $scales $setup.acts (or $setup.replaceFirst $v.rbac.replacePodsFirst) }}{{ $wide = concat $wide $rules.replaceFirst }}{{ end }}
{{- range $setup.capacity }}{{ $wide = concat $wide (get $rules (print . ($setup.acts | ternary "" "-read"))) | uniq }}{{ end }}
{{- if .Records }}
  {{- /* For the installed autoscaler's flags, and the limits in its status. */}}
  {{- $wide = concat $wide $rules.policy $rules.priorities (list
        (dict "apiGroups" (list "apps") "resources" (list "deployments") "verbs" (list "list"))
        (dict "apiGroups" (list "") "resources" (list "configmaps") "resourceNames" (list "cluster-autoscaler-status") "verbs" (list "get"))) }}
{{- end }}

{{- if $v.deschedulerPolicy }}
  {{- $policy := include "bellows.policy" . | fromYaml }}
  {{- $metrics := ($policy.metricsCollector).enabled }}
  {{- range $policy.metricsProviders }}
    {{- $metrics = or $metrics (eq (toString .source) "KubernetesMetrics") }}
    {{- with ((.prometheus).authToken).secretReference }}
      {{- $rule := set (first $rules.token) "resourceNames" (list .name) }}
      {{- include "bellows.role" (dict "root" $ "suffix" "-token" "namespace" (required "secretReference needs a namespace" .namespace) "rules" (list $rule)) }}
    {{- end }}
  {{- end }}
  {{- $wide = concat $wide ($scales | ternary $rules.policy list) (empty $metrics | ternary list $rules.metricsServer) }}
{{- end }}

{{- /* Rules for the namespace of the Lease, which with scaling is that of --namespace. */}}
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
{{- if or (eq $v.cloudProvider "openshift") (and .Records (not $v.cloudProvider)) }}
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
{{- if or $remote (eq $setup.leaseNamespace (include "bellows.namespace" .)) }}
  {{- $local = concat $local $own }}
{{- else if or $scales $own }}
  {{- include "bellows.role" (dict "root" . "namespace" $setup.leaseNamespace "rules" $own) }}
{{- end }}
{{- include "bellows.role" (dict "root" . "namespace" (include "bellows.namespace" .) "rules" $local) }}
{{- end }}
