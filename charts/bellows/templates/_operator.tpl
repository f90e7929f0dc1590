{{/* The operator's environment, as YAML. extraEnv outranks the values that stand for a variable. */}}
{{- define "bellows.operatorEnv" -}}
{{- $v := .Values }}{{ $given := deepCopy ($v.extraEnv | default dict) }}
{{- $watched := $given.WATCH_NAMESPACE | default $v.operator.namespace | default .Release.Namespace }}
{{- $env := dict "WATCH_NAMESPACE" $watched "CLUSTER_AUTOSCALER_NAMESPACE" $watched "LEADER_ELECTION_NAMESPACE" $watched
      "DESCHEDULER_NAMESPACE" ($v.operator.deschedulerNamespace | default "openshift-kube-descheduler-operator")
      "CLUSTER_AUTOSCALER_IMAGE" (include "bellows.image" .) }}
{{- if $v.rbac.create }}{{ $_ := set $env "OWNER_CLUSTER_ROLE" (include "bellows.fullname" .) }}{{ end }}
{{- with $v.cloudProvider }}{{ $_ := set $env "CLUSTER_AUTOSCALER_CLOUD_PROVIDER" . }}{{ end }}
{{- include "bellows.textMap" (list $env $given) }}
{{- end }}

{{- define "bellows.operatorNotes" -}}
{{- $env := include "bellows.operatorEnv" . | fromYaml -}}
The operator is installed. It runs nothing until it is asked to:

  A ClusterAutoscaler named {{ $env.CLUSTER_AUTOSCALER_NAME | default "default" }} starts the autoscaler.
  MachineAutoscalers in the namespace {{ $env.WATCH_NAMESPACE }} give groups their limits.
  A KubeDescheduler named cluster in the namespace {{ $env.DESCHEDULER_NAMESPACE }} moves pods.

  kubectl get clusterautoscalers,machineautoscalers,kubedeschedulers --all-namespaces
  kubectl -n {{ .Release.Namespace }} logs deployment/{{ include "bellows.fullname" . }} --follow
{{- end }}
