{{/* The controller's arguments, as a JSON list. */}}
{{- define "bellows.args" -}}
{{- $v := .Values }}
{{- $alone := .Alone }}
{{- if not (or $alone (and .Records (not $v.cloudProvider)) (has $v.cloudProvider (list "clusterapi" "openshift" "hetzner" "gce" "aws" "azure" "externalgrpc"))) }}
{{- fail (printf "cloudProvider is %q: set it to clusterapi, openshift, hetzner, gce, aws, azure or externalgrpc" $v.cloudProvider) }}
{{- end }}
{{- $mode := eq $v.cloudProvider "clusterapi" | ternary $v.clusterAPIMode "incluster-incluster" }}
{{- $namespace := eq $mode "kubeconfig-incluster" | ternary ($v.clusterAPIConfigMapsNamespace | default "kube-system") (include "bellows.namespace" .) }}
{{- $args := list (print "--cloud-provider=" $v.cloudProvider) (print "--namespace=" $namespace) }}
{{- $groups := include "bellows.groupArgs" . | fromJsonArray }}
{{- if include "bellows.hasSidecar" . }}{{ $groups = list "--cloud-config=/provider-sidecar/grpc.yaml" }}{{ end }}
{{- $args = empty $alone | ternary (concat $args $groups) (rest $args) }}
{{- $args = concat $args (include "bellows.policyArgs" . | fromJsonArray) }}
{{- if not (hasPrefix "incluster-" $mode) }}
  {{- $args = append $args (print "--kubeconfig=" $v.clusterAPIWorkloadKubeconfigPath) }}
{{- end }}
{{- if has $mode (list "incluster-kubeconfig" "kubeconfig-kubeconfig") }}
  {{- $args = append $args (print "--cloud-config=" $v.clusterAPICloudConfigPath) }}
{{- else if eq $mode "kubeconfig-incluster" }}
  {{- $args = append $args "--clusterapi-cloud-config-authoritative" }}
{{- end }}
{{- range $key, $value := $v.extraArgs }}
  {{- $flag := print "--" (splitList "_" $key | first) }}
  {{- if not (kindIs "invalid" $value) }}
    {{- $args = append $args (print $flag "=" (include "bellows.text" $value)) }}
  {{- else if not (has $key (list "v" "stderrthreshold")) }}{{/* For these, null takes away a default of cluster-autoscaler's chart. */}}
    {{- $args = append $args $flag }}
  {{- end }}
{{- end }}
{{- range $v.customArgs }}{{ $args = append $args (include "bellows.text" .) }}{{ end }}
{{- if .Records }}
  {{- $record := list "record" (print "--for=" ($v.recorder.for | default "7d")) "--output=/recordings" "--serve=8087" }}
  {{- $args = concat $record (without $args "--cloud-provider=") }}
{{- end }}
{{- toJson $args }}
{{- end }}

{{- define "bellows.groupArgs" -}}
{{- $v := .Values }}{{ $args := list }}
{{- range $v.autoscalingGroups }}
  {{- $parts := list (int .minSize) (int .maxSize) }}
  {{- if eq $v.cloudProvider "hetzner" }}
    {{- $lacks := printf "autoscalingGroups: %v needs both instanceType and region on hetzner" .name }}
    {{- $parts = concat $parts (list (required $lacks .instanceType) (required $lacks .region)) }}
  {{- end }}
  {{- $args = append $args (print "--nodes=" (append $parts .name | join ":")) }}
{{- end }}
{{- if eq $v.cloudProvider "gce" }}
  {{- range $v.autoscalingGroupsnamePrefix }}
    {{- $args = append $args (printf "--node-group-auto-discovery=mig:namePrefix=%s,min=%d,max=%d" (tpl .name $) (int .minSize) (int .maxSize)) }}
  {{- end }}
{{- else if eq $v.cloudProvider "aws" }}
  {{- if $v.autoDiscovery.clusterName }}
    {{- $tags := $v.autoDiscovery.tags | default (include "bellows.usualTags" . | fromJsonArray) }}
    {{- $args = append $args (print "--node-group-auto-discovery=asg:tag=" (tpl (join "," $tags) $)) }}
  {{- end }}
{{- else if eq $v.cloudProvider "azure" }}
  {{- with $v.autoDiscovery.clusterName }}
    {{- $args = append $args (print "--node-group-auto-discovery=label:cluster-autoscaler-enabled=true,cluster-autoscaler-name=" (tpl . $)) }}
  {{- end }}
{{- else if has $v.cloudProvider (list "clusterapi" "openshift") }}
  {{- $terms := list }}
  {{- with $v.autoDiscovery.clusterName }}{{ $terms = append $terms (print "clusterName=" (tpl . $)) }}{{ end }}
  {{- with $v.autoDiscovery.namespace }}{{ $terms = append $terms (print "namespace=" .) }}{{ end }}
  {{- range $v.autoDiscovery.labels }}
    {{- range $key, $value := . }}{{ $terms = append $terms (print $key "=" (include "bellows.text" $value)) }}{{ end }}
  {{- end }}
  {{- with $terms }}{{ $args = append $args (print "--node-group-auto-discovery=clusterapi:" (join "," .)) }}{{ end }}
{{- end }}
{{- if and $v.cloudConfigPath (or (eq $v.cloudProvider "aws") (include "bellows.hasSidecar" .)) }}
  {{- $args = append $args (print "--cloud-config=" $v.cloudConfigPath) }}
{{- end }}
{{- toJson $args }}
{{- end }}

{{- define "bellows.usualTags" -}}
{{ list "k8s.io/cluster-autoscaler/enabled" "k8s.io/cluster-autoscaler/{{ .Values.autoDiscovery.clusterName }}" | toJson }}
{{- end }}

{{/* The flags that turn on a kind of cluster-autoscaler's. Each names its set in files/rules.yaml. */}}
{{- define "bellows.capacityFlags" -}}
enable-provisioning-requests capacity-buffer-controller-enabled capacity-buffer-pod-injection-enabled capacity-quotas-enabled
{{- end }}

{{/* What the arguments mean for the other objects, as a JSON map. They are read as the binary reads them. */}}
{{- define "bellows.setup" -}}
{{- $flags := dict "address" ":8085" "expander" "" "dry-run" "false" "leader-elect" "true" "write-status-configmap" "true"
      "leader-elect-resource-name" "cluster-autoscaler" "status-config-map-name" "cluster-autoscaler-status" }}
{{- $alone := .Alone }}
{{- if $alone }}
  {{- $flags = dict "secure-port" "10258" "expander" "" "leader-elect-resource-name" "descheduler" "leader-elect-resource-namespace" "kube-system" }}
{{- end }}
{{- $bare := "" }}
{{- range include "bellows.args" . | fromJsonArray }}
  {{- if hasPrefix "-" . }}
    {{- $parts := regexSplit "=" . 2 }}
    {{- $name := first $parts | trimAll "-" | replace "_" "-" }}
    {{- $bare = eq (len $parts) 1 | ternary $name "" }}
    {{- $_ := set $flags $name (empty $bare | ternary (last $parts) "true") }}
  {{- else if $bare }}
    {{- $_ := set $flags $bare . }}
  {{- end }}
{{- end }}
{{- if .Records }}{{ $_ := set $flags "dry-run" "true" }}{{ $_ := set $flags "address" "" }}{{ end }}
{{- $true := list "1" "t" "true" }}
{{- $acts := not (has (get $flags "dry-run" | lower) $true) }}
{{- $capacity := list }}
{{- range include "bellows.capacityFlags" . | splitList " " }}
  {{- if has (get $flags . | lower) $true }}{{ $capacity = append $capacity . }}{{ end }}
{{- end }}
{{- dict
      "capacity" $capacity
      "namespace" $flags.namespace
      "leaseNamespace" (get $flags (empty $alone | ternary "namespace" "leader-elect-resource-namespace"))
      "port" (get $flags (empty $alone | ternary "address" "secure-port") | splitList ":" | last)
      "hasGroups" (or (hasKey $flags "nodes") (hasKey $flags "node-group-auto-discovery"))
      "priorities" (has "priority" (splitList "," $flags.expander))
      "acts" $acts
      "deletionCost" (has (get $flags "pod-deletion-cost" | lower) $true)
      "replaceFirst" (has (get $flags "replace-pods-first" | lower) $true)
      "lease" (and $acts (has (get $flags "leader-elect" | lower) $true) | ternary (get $flags "leader-elect-resource-name") "")
      "status" (and $acts (has (get $flags "write-status-configmap" | lower) $true) | ternary (get $flags "status-config-map-name") "")
    | toJson }}
{{- end }}
