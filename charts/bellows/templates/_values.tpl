{{/*
Every template starts with this. It refuses values that the release would drop at a cost, and adds to the root:

  .Given   the values as Helm passed them
  .Values  a copy in cluster-autoscaler's terms, with the defaults that depend on what the release runs
  .Alone   whether the release only deschedules
  .Cron    whether a CronJob takes the Deployment's place
  .Records whether the release only runs bellows record
*/}}
{{- define "bellows.prepare" -}}
{{- if not .Given }}
{{- $_ := include "bellows.image" . }}{{/* A missing image is the first fault to report. */}}
{{- $given := .Values }}{{ $v := deepCopy $given }}
{{- $_ := set . "Given" $given }}
{{- $_ := set . "Values" $v }}
{{- $_ := set $v "cloudProvider" ($v.cloudProvider | default "") }}

{{- /* A forgotten cloudProvider must not start the default policy, so only values that cannot be an autoscaler's count. */}}
{{- $deschedules := or $v.deschedulerPolicy (not (hasKey $v "deschedulerPolicy")) $v.kind $v.suspend $v.cmdOptions
      $v.leaderElection $v.deschedulingInterval (include "bellows.ownSchedule" .) }}
{{- $_ := set . "Records" (eq (toString ($v.recorder).enabled) "true") }}
{{- $_ := set . "Alone" (not (or $v.cloudProvider .Records ($v.operator).enabled (not $deschedules))) }}
{{- /* aws is the default of cluster-autoscaler's chart, so values that name groups may leave it out. */}}
{{- if and (not (or $v.cloudProvider .Alone ($v.operator).enabled)) (or ($v.autoDiscovery).clusterName $v.autoscalingGroups) }}
  {{- $_ := set $v "cloudProvider" "aws" }}
{{- end }}
{{- if and (include "bellows.hasSidecar" .) (or (ne $v.cloudProvider "externalgrpc") ($v.operator).enabled) }}
  {{- fail "providerSidecar needs cloudProvider: externalgrpc, and no operator" }}
{{- end }}
{{- if .Alone }}
  {{- include "bellows.adoptDeschedulerValues" . }}
{{- else }}
  {{- include "bellows.refuseDeschedulerValues" . }}
{{- end }}
{{- $_ := set . "Cron" (eq (toString $v.kind) "CronJob") }}

{{- include "bellows.fill" (list $v.service (dict "create" true)) }}
{{- if hasKey $v.service "enabled" }}{{ $_ := set $v.service "create" $v.service.enabled }}{{ end }}
{{- if not (and .Alone (hasKey $v.service "enabled")) }}
  {{- include "bellows.fill" (list $v.serviceMonitor (dict "namespace" "monitoring" "interval" "10s")) }}
{{- end }}
{{- if kindIs "map" $v.podDisruptionBudget }}
  {{- include "bellows.fill" (list $v.podDisruptionBudget (dict "maxUnavailable" 1)) }}
  {{- if eq (toString $v.podDisruptionBudget.enabled) "false" }}{{ $_ := unset $v "podDisruptionBudget" }}{{ end }}
{{- end }}
{{- if .Records }}{{ include "bellows.adoptRecorderValues" . }}{{ end }}

{{- if $v.rbac.pspEnabled }}
  {{- fail "rbac.pspEnabled: Kubernetes 1.25 removed PodSecurityPolicy. Unset it: the pod meets the restricted standard" }}
{{- end }}
{{- if and $v.kubeTargetVersionOverride (semverCompare "<1.21-0" (toString $v.kubeTargetVersionOverride)) }}
  {{- fail "kubeTargetVersionOverride: the chart has no objects for Kubernetes before 1.21" }}
{{- end }}
{{- if eq (toString $v.enabled) "false" }}
  {{- fail "enabled: false turns the chart off only as the condition of a parent chart's dependency" }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes (list values defaults), and changes the values as Helm would: maps merge, and null takes a default away. */}}
{{- define "bellows.fill" -}}
{{- $values := first . }}
{{- range $key, $default := last . }}
  {{- $value := get $values $key }}
  {{- if not (hasKey $values $key) }}
    {{- $_ := set $values $key $default }}
  {{- else if kindIs "invalid" $value }}
    {{- $_ := unset $values $key }}
  {{- else if and (kindIs "map" $value) (kindIs "map" $default) }}
    {{- include "bellows.fill" (list $value $default) }}
  {{- end }}
{{- end }}
{{- end }}

{{/*
Those of some values that are set, joined by commas. Takes (list values paths), where the paths are text such as
"suspend service.type=ClusterIP". An empty value, or the one after "=", counts as unset.
*/}}
{{- define "bellows.set" -}}
{{- $values := first . }}{{ $names := list }}
{{- range regexSplit "\\s+" (trim (last .)) -1 }}
  {{- $parts := splitList "=" . }}{{ $value := $values }}
  {{- range splitList "." (first $parts) }}
    {{- if $value }}{{ $value = index $value . }}{{ end }}
  {{- end }}
  {{- $unset := concat (list "<nil>" "" "[]" "map[]") (rest $parts | default (list "false")) }}
  {{- if not (has (toString $value) $unset) }}{{ $names = append $names (first $parts) }}{{ end }}
{{- end }}
{{- join ", " $names }}
{{- end }}

{{/* The values that are set and that this release has no use for, joined by commas. NOTES.txt names them. */}}
{{- define "bellows.unused" -}}
{{- $provider := .Values.cloudProvider }}{{ $operator := (.Values.operator).enabled }}
{{- $paths := list `azureClusterName azureNodeResourceGroup
      civoApiKey civoClusterID civoRegion magnumClusterName
      kwokConfigMapName=kwok-provider-config magnumCABundlePath=/etc/kubernetes/ca-bundle.crt
      civoApiUrl=https://api.civo.com autoDiscovery.roles=[worker]` }}
{{- $aws := and (eq $provider "aws") (not $operator) }}{{ $sidecar := include "bellows.hasSidecar" . }}
{{- $azure := and (eq $provider "azure") (not $operator) }}
{{- if not $azure }}
  {{- $paths = append $paths `azureClientID azureClientSecret azureEnableForceDelete azureEnableVMSSEtag azureResourceGroup
        azureSubscriptionID azureTenantID azureUseManagedIdentityExtension azureUserAssignedIdentityID
        azureUseWorkloadIdentityExtension azureVMType=vmss` }}
{{- end }}
{{- if not (and $aws .Values.awsRegion) }}
  {{- $paths = append $paths "awsAccessKeyID awsRegion awsSecretAccessKey" }}
  {{- if not $azure }}{{ $paths = append $paths "secretKeyRefNameOverride" }}{{ end }}
{{- end }}
{{- if not (or $aws $sidecar) }}
  {{- $paths = append $paths "cloudConfigPath" }}
{{- end }}
{{- if not $sidecar }}
  {{- $paths = append $paths "providerSidecar.command providerSidecar.args providerSidecar.resources providerSidecar.timeout=30s" }}
{{- end }}
{{- $usualTags := include "bellows.usualTags" . | fromJsonArray }}
{{- if not (or (and $aws .Values.autoDiscovery.clusterName) (deepEqual (.Given.autoDiscovery).tags $usualTags)) }}
  {{- $paths = append $paths "autoDiscovery.tags" }}
{{- end }}
{{- if not (or .Values.podDisruptionBudget (hasKey (.Given.podDisruptionBudget | default dict) "enabled")) }}
  {{- $paths = append $paths "podDisruptionBudget.minAvailable podDisruptionBudget.annotations" }}
{{- end }}
{{- if or $operator (ne $provider "gce") }}
  {{- $paths = append $paths "autoscalingGroupsnamePrefix" }}
{{- end }}
{{- if or $operator (not (has $provider (list "clusterapi" "openshift"))) }}
  {{- $paths = append $paths "autoDiscovery.namespace autoDiscovery.labels" }}
  {{- if not (or $aws $azure) }}{{ $paths = append $paths "autoDiscovery.clusterName" }}{{ end }}
{{- end }}
{{- if or $operator (ne $provider "clusterapi") }}
  {{- $paths = append $paths `clusterAPIMode=incluster-incluster clusterAPIConfigMapsNamespace
        clusterAPICloudConfigPath=/etc/kubernetes/mgmt-kubeconfig` }}
{{- end }}
{{- if not (or .Alone .Values.deschedulerPolicy) }}
  {{- $paths = append $paths "deschedulingInterval" }}
{{- end }}
{{- if not .Alone }}
  {{- $paths = append $paths "serviceMonitor.insecureSkipVerify serviceMonitor.serverName" }}
{{- end }}
{{- if $operator }}
  {{- $paths = append $paths `extraArgs customArgs expanderPriorities autoscalingGroups vpa.enabled prometheusRule.enabled
        grafanaDashboard.enabled deployment.selector service.create=true service.enabled=true service.type=ClusterIP
        service.servicePort=8085 service.portName=http service.annotations service.labels service.selector service.clusterIP
        service.externalIPs service.loadBalancerIP service.loadBalancerSourceRanges service.ipFamilies service.ipFamilyPolicy
        serviceMonitor.path=/metrics serviceMonitor.relabelings serviceMonitor.metricRelabelings serviceMonitor.honorLabels` }}
{{- else if .Cron }}
  {{- $paths = append $paths (include "bellows.deploymentValues" . | replace "deschedulingInterval" "deschedulingInterval=5m") }}
  {{- $paths = append $paths "replicas=1 leaderElection.enabled deploymentAnnotations service.enabled podDisruptionBudget.enabled" }}
{{- else if .Alone }}
  {{- $paths = append $paths (include "bellows.cronJobValues" .) }}
{{- end }}
{{- $names := list (include "bellows.set" (list .Given (join " " $paths))) }}
{{- if and (not .Cron) (include "bellows.ownSchedule" .) }}{{ $names = append $names "schedule" }}{{ end }}
{{- compact $names | join ", " }}
{{- end }}
