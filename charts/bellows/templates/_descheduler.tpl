{{/* The values of the descheduler's chart. bellows.prepare calls these. */}}

{{/* "true" if the schedule is not the default one. */}}
{{- define "bellows.ownSchedule" -}}
{{ if and .Values.schedule (ne .Values.schedule "*/2 * * * *") }}true{{ end }}
{{- end }}

{{/* Paths for bellows.set: the values that only one kind reads. The schedule is a CronJob's too. */}}
{{- define "bellows.cronJobValues" -}}
suspend timeZone startingDeadlineSeconds successfulJobsHistoryLimit failedJobsHistoryLimit ttlSecondsAfterFinished
activeDeadlineSeconds cronJobApiVersion=batch/v1 cronJobAnnotations cronJobLabels jobAnnotations jobLabels
{{- end }}
{{- define "bellows.deploymentValues" -}}
deschedulingInterval replicaCount=1 updateStrategy deployment.annotations deployment.selector serviceMonitor.enabled vpa.enabled
{{- end }}

{{- define "bellows.refuseDeschedulerValues" -}}
{{- $v := .Values }}{{ $operator := ($v.operator).enabled }}
{{- if and $operator (or $v.deschedulerPolicy (eq (toString $v.kind) "CronJob")) }}
  {{- fail "with operator.enabled a KubeDescheduler says how to deschedule: unset deschedulerPolicy and kind" }}
{{- end }}
{{- if not (or $operator .Records $v.cloudProvider) }}
  {{- fail "cloudProvider is empty: set it to clusterapi, openshift, hetzner, gce, aws, azure or externalgrpc. To deschedule alone, set deschedulerPolicy, or kind for the descheduler's default policy" }}
{{- end }}
{{- if and $v.cloudProvider (include "bellows.set" (list $v "serviceAccount")) }}
  {{- fail `serviceAccount: only for descheduling alone. cluster-autoscaler's chart ignores it, so remove it to keep the
account that you have, or move it to rbac.serviceAccount to apply it` }}
{{- end }}
{{- $paths := print (include "bellows.cronJobValues" .) ` kind=Deployment cmdOptions command replicas leaderElection
      namespaceOverride commonLabels deploymentAnnotations imagePullSecrets serviceAccount automountServiceAccountToken=
      podSecurityContext ports livenessProbe extraServiceAccountVolumes extraServiceAccountVolumeMounts` }}
{{- $names := list (include "bellows.set" (list $v $paths)) (include "bellows.ownSchedule" . | empty | ternary "" "schedule") }}
{{- with compact $names }}
  {{- fail (print (join ", " .) ": only for descheduling alone, with no cloudProvider or operator.enabled. " `An autoscaler takes the values of
cluster-autoscaler's chart: flags go in extraArgs, where policy-dry-run keeps a policy from evicting`) }}
{{- end }}
{{- if and $v.deschedulerPolicy (kindIs "map" $v.deschedulerPolicy) (not (pick $v.deschedulerPolicy "profiles" "strategies")) }}
  {{- fail "deschedulerPolicy has no profiles, and only a release that deschedules alone has a default one" }}
{{- end }}
{{- end }}

{{/* Rewrites .Values in cluster-autoscaler's terms. */}}
{{- define "bellows.adoptDeschedulerValues" -}}
{{- $v := .Values }}{{ $defaults := .Files.Get "files/descheduler.yaml" | fromYaml }}
{{- with include "bellows.set" (list $v "autoscalingGroups autoscalingGroupsnamePrefix autoDiscovery.clusterName autoDiscovery.namespace autoDiscovery.labels") }}
  {{- fail (print . ": node groups need a cloudProvider") }}
{{- end }}
{{- /* What helm upgrade --reuse-values leaves out, when it puts the descheduler's defaults in the place of ours. */}}
{{- include "bellows.fill" (list $v (dict "replicaCount" 1 "revisionHistoryLimit" 10 "deployment" dict "prometheusRule" dict
      "rbac" (dict "clusterScoped" true "serviceAccount" (dict "create" true)) "serviceMonitor" (dict "path" "/metrics"))) }}
{{- include "bellows.adoptPolicy" (list $v $defaults.deschedulerPolicy) }}
{{- include "bellows.adoptKind" . }}
{{- include "bellows.adoptPod" (list . $defaults) }}
{{- include "bellows.adoptService" . }}
{{- include "bellows.adoptPodDisruptionBudget" $v }}

{{- $account := $v.rbac.serviceAccount }}
{{- /* rbac.create says nothing of the account, unless that is named as in cluster-autoscaler's chart. */}}
{{- $_ := set $account "evenWithoutRoles" (not $account.name) }}
{{- range $key, $value := $v.serviceAccount }}
  {{- if or $value (kindIs "bool" $value) }}{{ $_ := set $account $key $value }}{{ end }}
{{- end }}

{{- if and $v.command (ne (base (first $v.command)) "descheduler") }}
  {{- fail "command must start with /bin/descheduler: the image has no shell" }}
{{- end }}
{{- if not (or (hasKey $v "cmdOptions") (hasKey ($v.extraArgs | default dict) "v")) }}{{ $_ := set $v "cmdOptions" dict }}{{ end }}
{{- if kindIs "map" $v.cmdOptions }}{{ include "bellows.fill" (list $v.cmdOptions $defaults.cmdOptions) }}{{ end }}
{{- end }}

{{/* Takes (list values default). Without a deschedulerPolicy at all, the ConfigMap is the user's to make. */}}
{{- define "bellows.adoptPolicy" -}}
{{- $v := first . }}{{ $policy := $v.deschedulerPolicy }}
{{- if and (kindIs "map" $policy) (ne (toString ($policy.apiVersion | default $v.deschedulerPolicyAPIVersion)) "descheduler/v1alpha1") }}
  {{- if and $policy.strategies (not $policy.profiles) }}
    {{- fail "deschedulerPolicy.strategies needs deschedulerPolicyAPIVersion: descheduler/v1alpha1" }}
  {{- end }}
  {{- include "bellows.fill" (list $policy (last .)) }}
{{- end }}
{{- if and (hasKey $v "deschedulerPolicy") (not $policy) }}
  {{- fail "deschedulerPolicy is empty: give one, or set it to null and make the ConfigMap yourself" }}
{{- end }}
{{- end }}

{{/*
The default kind is CronJob. It is Deployment where the release has one, or where only a Deployment could honour the values.
A Deployment that is there also keeps its selector, which cannot change.
*/}}
{{- define "bellows.adoptKind" -}}
{{- $v := .Values }}{{ $namespace := include "bellows.namespace" . }}
{{- $live := lookup "apps/v1" "Deployment" $namespace (include "bellows.fullname" .) }}
{{- if not $v.kind }}
  {{- $scheduled := or (include "bellows.ownSchedule" .) (include "bellows.set" (list $v (include "bellows.cronJobValues" .)))
        (lookup "batch/v1" "CronJob" $namespace (include "bellows.cronJobName" .)) }}
  {{- $running := or $live (include "bellows.set" (list $v (include "bellows.deploymentValues" .))) }}
  {{- $_ := set $v "kind" (or $scheduled (not $running) | empty | ternary "Deployment" "CronJob") }}
{{- end }}
{{- if eq $v.kind "Deployment" }}
  {{- if $v.suspend }}{{ fail "suspend does not stop a Deployment: set kind to CronJob, or replicas to 0" }}{{ end }}
  {{- if gt (int $v.replicaCount) 1 }}
    {{- $_ := set $v "leaderElection" ($v.leaderElection | default (dict "enabled" true "resourceNamespace" $namespace)) }}
  {{- end }}
  {{- if not (kindIs "invalid" $v.replicas) }}{{ $_ := set $v "replicaCount" $v.replicas }}{{ end }}
  {{- if and (gt (int $v.replicaCount) 1) (not ($v.leaderElection).enabled) }}
    {{- fail "replicas above 1 need leaderElection.enabled" }}
  {{- end }}
  {{- $selector := dig "spec" "selector" "matchLabels" (include "bellows.selector" . | fromYaml) $live }}
  {{- $_ := set $v.deployment "selector" ($v.deployment.selector | default $selector) }}
  {{- $_ := set $v.deployment "annotations" (merge dict ($v.deploymentAnnotations | default dict) ($v.deployment.annotations | default dict)) }}
{{- end }}
{{- end }}

{{/* Takes (list $ defaults). */}}
{{- define "bellows.adoptPod" -}}
{{- $root := first . }}{{ $v := $root.Values }}{{ $defaults := last . }}

{{- if kindIs "map" $v.resources }}
  {{- /* A default limit would make a larger request invalid, and a default request a smaller limit. */}}
  {{- range $name, $default := $defaults.resources.limits }}
    {{- $usual := include "bellows.amount" $default | float64 }}
    {{- if gt (get ($v.resources.requests | default dict) $name | default $default | include "bellows.amount" | float64) $usual }}
      {{- $_ := unset $defaults.resources.limits $name }}
    {{- end }}
    {{- if lt (get ($v.resources.limits | default dict) $name | default $default | include "bellows.amount" | float64) $usual }}
      {{- $_ := unset $defaults.resources.requests $name }}
    {{- end }}
  {{- end }}
  {{- include "bellows.fill" (list $v.resources $defaults.resources) }}
{{- end }}

{{- /* securityContext is the container's here, except for the fields that only a pod has. */}}
{{- $container := $v.securityContext | default dict }}{{ $pod := $v.podSecurityContext | default dict }}
{{- range list "fsGroup" "fsGroupChangePolicy" "seLinuxChangePolicy" "supplementalGroups" "supplementalGroupsPolicy" "sysctls" }}
  {{- if hasKey $container . }}{{ $_ := set $pod . (get $container .) }}{{ $_ := unset $container . }}{{ end }}
{{- end }}
{{- if $root.Capabilities.APIVersions.Has "security.openshift.io/v1" }}{{/* OpenShift assigns the user. */}}
  {{- $_ := unset $defaults.securityContext "runAsUser" }}
{{- end }}
{{- range $key, $value := $v.containerSecurityContext }}
  {{- if not (hasKey $container $key) }}{{ $_ := set $container $key $value }}{{ end }}
{{- end }}
{{- if hasKey $v "securityContext" }}{{ include "bellows.fill" (list $container $defaults.securityContext) }}{{ end }}
{{- $_ := set $v "securityContext" $pod }}
{{- $_ := set $v "containerSecurityContext" $container }}

{{- if not (hasKey $v "livenessProbe") }}{{ $_ := set $v "livenessProbe" dict }}{{ end }}
{{- if kindIs "map" $v.livenessProbe }}{{ include "bellows.fill" (list $v.livenessProbe $defaults.livenessProbe) }}{{ end }}

{{- range $v.imagePullSecrets }}
  {{- $_ := set $v.image "pullSecrets" (append ($v.image.pullSecrets | default list) .name) }}
{{- end }}
{{- if not $v.automountServiceAccountToken }}
  {{- range list "Volumes" "VolumeMounts" }}
    {{- $ours := print "extra" . }}
    {{- $_ := set $v $ours (concat (get $v $ours | default list) (get $v (print "extraServiceAccount" .) | default list)) }}
  {{- end }}
{{- end }}
{{- end }}

{{/* A quantity such as 256Mi, as a number. */}}
{{- define "bellows.amount" -}}
{{- $units := dict "m" 0.001 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 0x1p10 "Mi" 0x1p20 "Gi" 0x1p30 "Ti" 0x1p40 }}
{{- $text := include "bellows.text" . }}{{ $unit := regexFind "[a-zA-Z]*$" $text }}
{{- mulf (trimSuffix $unit $text) (get $units $unit | default 1) }}
{{- end }}

{{/*
With service.enabled, the Service and the ServiceMonitor are the descheduler's. Without it they are cluster-autoscaler's,
and there is a Service only if a value calls for one.
*/}}
{{- define "bellows.adoptService" -}}
{{- $v := .Values }}{{ $service := $v.service }}{{ $monitor := $v.serviceMonitor }}
{{- if hasKey $service "enabled" }}
  {{- if not (include "bellows.set" (list $service "servicePort=8085")) }}{{ $_ := set $service "servicePort" 10258 }}{{ end }}
  {{- if not (include "bellows.set" (list $service "portName=http")) }}{{ $_ := set $service "portName" "http-metrics" }}{{ end }}
  {{- if not (include "bellows.set" (list $service "type=ClusterIP clusterIP")) }}{{ $_ := set $service "clusterIP" "None" }}{{ end }}
  {{- if eq (toJson $monitor.selector) `{"release":"prometheus-operator"}` }}{{ $_ := unset $monitor "selector" }}{{ end }}
  {{- include "bellows.fill" (list $monitor (dict "honorLabels" true "jobLabel" "jobLabel" "namespace" .Release.Namespace
        "name" (print (include "bellows.fullname" .) "-servicemonitor"))) }}
{{- else if not (or $service.create $monitor.enabled (include "bellows.set" (list $service `type=ClusterIP servicePort=8085 portName=http
      annotations labels selector clusterIP externalIPs loadBalancerIP loadBalancerSourceRanges`))) }}
  {{- $_ := set $service "create" false }}
{{- end }}
{{- end }}

{{/* Takes the values. A PodDisruptionBudget needs enabled, or else cluster-autoscaler's maxUnavailable or selector. */}}
{{- define "bellows.adoptPodDisruptionBudget" -}}
{{- $budget := .podDisruptionBudget | default dict }}
{{- if $budget.enabled }}
  {{- if not $budget.maxUnavailable }}{{ include "bellows.fill" (list $budget (dict "minAvailable" 1)) }}{{ end }}
  {{- $_ := set $budget "maxUnavailable" $budget.maxUnavailable }}{{/* so that it gets no default */}}
{{- else if not (or (hasKey $budget "maxUnavailable") $budget.selector) }}
  {{- $_ := unset . "podDisruptionBudget" }}
{{- end }}
{{- end }}
