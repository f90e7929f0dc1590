{{/* The pod of the Deployment or the CronJob. */}}
{{- define "bellows.podTemplate" -}}
{{- $v := .Values }}{{ $selector := include "bellows.selector" . | fromYaml }}
{{- $port := (include "bellows.setup" . | fromJson).port | int -}}
metadata:
  labels:
    {{- include "bellows.textMap" (list $selector $v.additionalLabels $v.podLabels) | nindent 4 }}
  {{- with $v.podAnnotations }}
  annotations:
    {{- include "bellows.textMap" (list .) | nindent 4 }}
  {{- end }}
spec:
  {{- include "bellows.pod" . | nindent 2 }}
  {{- if .Cron }}
  restartPolicy: Never
  {{- end }}
  containers:
    - {{ include "bellows.container" . | indent 6 | trim }}
      command:
        - {{ first ($v.command | default (list (ternary "/bin/descheduler" "./cluster-autoscaler" .Alone))) | quote }}
        {{- include "bellows.args" . | fromJsonArray | toYaml | nindent 8 }}
      {{- with and .Alone (hasKey $v "ports") | ternary $v.ports (and $port (list (dict "containerPort" $port))) }}
      ports:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with include "bellows.probes" . | fromYaml }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* The probes follow the port that the flags name. A livenessProbe in the values is laid over ours. */}}
{{- define "bellows.probes" -}}
{{- $port := (include "bellows.setup" . | fromJson).port | int }}
{{- $get := dict "port" $port }}{{ $probes := dict }}
{{- if .Alone }}{{ $_ := set $get "scheme" "HTTPS" }}{{ end }}
{{- $liveness := ternary .Values.livenessProbe (dict "timeoutSeconds" 5) .Alone }}
{{- if $liveness }}
  {{- $liveness = deepCopy $liveness }}
  {{- if and $port (not (pick $liveness "exec" "grpc" "tcpSocket")) }}
    {{- $path := dict "path" (ternary "/healthz" "/health-check" .Alone) }}
    {{- include "bellows.fill" (list $liveness (dict "httpGet" (merge $path $get))) }}
  {{- end }}
  {{- if pick $liveness "httpGet" "exec" "grpc" "tcpSocket" | values | compact }}{{ $_ := set $probes "livenessProbe" $liveness }}{{ end }}
{{- end }}
{{- if $port }}
  {{- $_ := set $probes "readinessProbe" (dict "httpGet" (merge (dict "path" "/readyz") $get) "timeoutSeconds" 5) }}
{{- end }}
{{- toYaml $probes }}
{{- end }}

{{/* The fields of a pod's spec that do not depend on what it runs: all but its containers. */}}
{{- define "bellows.pod" -}}
{{- $v := .Values -}}
serviceAccountName: {{ include "bellows.serviceAccountName" . | quote }}
{{- if kindIs "bool" $v.automountServiceAccountToken }}
automountServiceAccountToken: {{ $v.automountServiceAccountToken }}
{{- end }}
{{- $context := dict "seccompProfile" (dict "type" "RuntimeDefault") }}
{{- range $key, $value := $v.securityContext }}{{ $_ := set $context $key $value }}{{ end }}
securityContext:
  {{- toYaml $context | nindent 2 }}
{{- range $key := list "priorityClassName" "hostNetwork" "dnsPolicy" "dnsConfig" "nodeSelector" "affinity" "tolerations" "topologySpreadConstraints" }}
{{- with get $v $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- with concat ($v.initContainers | default list) (include "bellows.sidecar" . | fromYamlArray) }}
initContainers:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with $v.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- $volumes := list }}
{{- range $name, $from := $v.extraVolumeSecrets }}
  {{- $secret := pick $from "items" | merge (dict "secretName" ($from.name | default (include "bellows.fullname" $))) }}
  {{- $volumes = append $volumes (dict "name" $name "secret" $secret) }}
{{- end }}
{{- with $v.clusterAPIKubeconfigSecret }}
  {{- $volumes = append $volumes (dict "name" "cluster-api-kubeconfig" "secret" (dict "secretName" .)) }}
{{- end }}
{{- with include "bellows.policyName" . }}
  {{- $volumes = append $volumes (dict "name" "policy" "configMap" (dict "name" .)) }}
{{- end }}
{{- if include "bellows.hasSidecar" . }}
  {{- $volumes = append $volumes (dict "name" "provider-sidecar" "configMap" (dict "name" (print (include "bellows.fullname" .) "-grpc"))) }}
{{- end }}
{{- with concat $volumes ($v.extraVolumes | default list) }}
volumes:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* The fields of a container that do not depend on what it runs: all but its command, ports and probes. */}}
{{- define "bellows.container" -}}
{{- $v := .Values -}}
name: {{ include "bellows.name" . | quote }}
image: {{ include "bellows.image" . | quote }}
imagePullPolicy: {{ $v.image.pullPolicy | quote }}
securityContext:
  {{- include "bellows.containerSecurityContext" . | nindent 2 }}
{{- with $v.resources }}
resources:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{ include "bellows.environment" . }}
{{- $mounts := list }}
{{- range $name, $from := $v.extraVolumeSecrets }}
  {{- $mounts = append $mounts (dict "name" $name "mountPath" $from.mountPath "readOnly" true) }}
{{- end }}
{{- if $v.clusterAPIKubeconfigSecret }}
  {{- $mounts = append $mounts (dict "name" "cluster-api-kubeconfig" "mountPath" (trimSuffix "/value" $v.clusterAPIWorkloadKubeconfigPath)) }}
{{- end }}
{{- if include "bellows.policyName" . }}
  {{- $mounts = append $mounts (dict "name" "policy" "mountPath" "/policy-dir" "readOnly" true) }}
{{- end }}
{{- if include "bellows.hasSidecar" . }}
  {{- $mounts = append $mounts (dict "name" "provider-sidecar" "mountPath" "/provider-sidecar" "readOnly" true) }}
{{- end }}
{{- with concat $mounts ($v.extraVolumeMounts | default list) }}
volumeMounts:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/*
The user is the image's, since OpenShift assigns its own. runAsNonRoot is the container's, not the pod's, so that it
does not bind init containers, and it yields to values that ask for root.
*/}}
{{- define "bellows.containerSecurityContext" -}}
{{- $pod := .Values.securityContext | default dict }}{{ $own := .Values.containerSecurityContext | default dict }}
{{- $root := eq (pluck "runAsUser" $own $pod | first | toString) "0" }}
{{- $context := dict "runAsNonRoot" (dig "runAsNonRoot" (not $root) $pod) "readOnlyRootFilesystem" true
      "allowPrivilegeEscalation" false "capabilities" (dict "drop" (list "ALL")) }}
{{- range $key, $value := $own }}{{ $_ := set $context $key $value }}{{ end }}
{{- toYaml $context }}
{{- end }}

{{- define "bellows.environment" -}}
{{- $v := .Values -}}
env:
  - name: POD_NAMESPACE
    valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
  - name: SERVICE_ACCOUNT
    valueFrom: {fieldRef: {fieldPath: spec.serviceAccountName}}
  {{- $region := and (eq $v.cloudProvider "aws") (not ($v.operator).enabled) (tpl (include "bellows.text" $v.awsRegion) .) }}
  {{- if $region }}
  - name: AWS_REGION
    value: {{ quote $region }}
  {{- $secret := $v.secretKeyRefNameOverride | default (include "bellows.fullname" .) | quote }}
  {{- if $v.awsAccessKeyID }}
  - name: AWS_ACCESS_KEY_ID
    valueFrom: {secretKeyRef: {name: {{ $secret }}, key: AwsAccessKeyId}}
  {{- end }}
  {{- if $v.awsSecretAccessKey }}
  - name: AWS_SECRET_ACCESS_KEY
    valueFrom: {secretKeyRef: {name: {{ $secret }}, key: AwsSecretAccessKey}}
  {{- end }}
  {{- end }}
  {{- if and (eq $v.cloudProvider "azure") (not ($v.operator).enabled) }}
  {{- $keys := dict "ARM_SUBSCRIPTION_ID" "SubscriptionID" "ARM_RESOURCE_GROUP" "ResourceGroup" "ARM_VM_TYPE" "VMType" }}
  {{- if $v.azureUseWorkloadIdentityExtension }}
  - {name: ARM_USE_WORKLOAD_IDENTITY_EXTENSION, value: "true"}
  {{- else if $v.azureUseManagedIdentityExtension }}
  - {name: ARM_USE_MANAGED_IDENTITY_EXTENSION, value: "true"}
  {{- $_ := set $keys "ARM_USER_ASSIGNED_IDENTITY_ID" "UserAssignedIdentityID" }}
  {{- else }}
  {{- $keys = merge $keys (dict "ARM_TENANT_ID" "TenantID" "ARM_CLIENT_ID" "ClientID" "ARM_CLIENT_SECRET" "ClientSecret") }}
  {{- end }}
  {{- with $v.azureEnableForceDelete }}
  - {name: AZURE_ENABLE_FORCE_DELETE, value: {{ toString . | quote }}}
  {{- end }}
  {{- range $name, $key := $keys }}
  - name: {{ $name }}
    valueFrom: {secretKeyRef: {name: {{ $v.secretKeyRefNameOverride | default (include "bellows.fullname" $) | quote }}, key: {{ $key }}}}
  {{- end }}
  {{- end }}
  {{- range $name, $value := $v.extraEnv }}
  - name: {{ quote $name }}
    value: {{ include "bellows.text" $value | quote }}
  {{- end }}
  {{- range $ref, $variables := dict "configMapKeyRef" $v.extraEnvConfigMaps "secretKeyRef" $v.extraEnvSecrets }}
  {{- range $name, $from := $variables }}
  - name: {{ quote $name }}
    valueFrom:
      {{ $ref }}:
        name: {{ $from.name | default (include "bellows.fullname" $) | quote }}
        key: {{ quote $from.key }}
  {{- end }}
  {{- end }}
{{- if or $v.envFromSecret $v.envFromConfigMap }}
envFrom:
  {{- with $v.envFromSecret }}
  - secretRef: {name: {{ quote . }}}
  {{- end }}
  {{- with $v.envFromConfigMap }}
  - configMapRef: {name: {{ quote . }}}
  {{- end }}
{{- end }}
{{- end }}
