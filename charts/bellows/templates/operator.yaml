{{- include "bellows.prepare" . }}
{{- if (.Values.operator).enabled }}
{{- $ns := .Release.Namespace }}
{{- $env := include "bellows.operatorEnv" . | fromYaml }}
{{- if list .Values.extraArgs .Values.customArgs | toJson | regexMatch "dry.run" }}
{{- fail "the operator takes no extraArgs or customArgs, so this would be no dry run: set extraEnv.CLUSTER_AUTOSCALER_EXTRA_ARGS" }}
{{- end }}
{{- if and .Values.rbac.create (not .Values.rbac.clusterScoped) }}
{{- fail "rbac.clusterScoped: the operator needs a ClusterRole" }}
{{- end }}
{{- /*
A definition that this release did not make is left alone, and none is ever deleted. Under helm template, lookup finds
nothing, so there any that the cluster may have from OpenShift is left out.
*/}}
{{- $blind := not (lookup "v1" "Namespace" "" "kube-system") }}
{{- if and (ne .Values.operator.crds false) (not (and $blind (.Capabilities.APIVersions.Has "config.openshift.io/v1"))) }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $found := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- $marks := dig "metadata" "annotations" dict $found }}
{{- if or (not $found) (and (eq (get $marks "meta.helm.sh/release-name") $.Release.Name) (eq (get $marks "meta.helm.sh/release-namespace") $ns)) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
{{- $namespaces := list $ns $env.WATCH_NAMESPACE $env.CLUSTER_AUTOSCALER_NAMESPACE $env.LEADER_ELECTION_NAMESPACE $env.DESCHEDULER_NAMESPACE | uniq }}
{{- range rest $namespaces }}
{{- if not (lookup "v1" "Namespace" "" .) }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote . }}
  annotations: {helm.sh/resource-policy: keep}
  {{- if hasPrefix "openshift-" . }}
  labels: {openshift.io/cluster-monitoring: "true"}
  {{- end }}
{{- end }}
{{- end }}
{{- if .Values.rbac.create }}
{{- $own := .Files.Get "files/operator-rules.yaml" | fromYaml }}
{{- $r := .Files.Get "files/rules.yaml" | fromYaml }}
{{- $capacity := list }}
{{- range include "bellows.capacityFlags" . | splitList " " }}{{ $capacity = concat $capacity (get $r .) }}{{ end }}
{{- $self := dict "apiGroups" (list "rbac.authorization.k8s.io") "resources" (list "clusterroles") "verbs" (list "get")
      "resourceNames" (list (include "bellows.fullname" .)) }}
{{- /* It holds all that it grants to its operands. */}}
{{- if .Values.rbac.replacePodsFirst }}{{ $_ := set $own "wide" (concat $own.wide $r.replaceFirst) }}{{ end }}
{{- include "bellows.role" (dict "root" . "rules" (concat $own.wide (list $self) $r.read $r.act $r.aloneRead $r.aloneAct $r.policy $r.metricsServer $r.clusterAPI $r.machineAPI $capacity | uniq)) }}
{{- range $namespaces }}
{{- include "bellows.role" (dict "root" $ "namespace" . "rules" (concat $own.operands (eq . $ns | ternary $own.home list))) }}
{{- end }}
{{- end }}
{{- $metrics := $env.METRICS_PORT | default "8080" | int }}
---
apiVersion: v1
kind: Service
{{ include "bellows.metadata" (dict "root" . "name" "cluster-autoscaler-operator") }}
spec:
  selector:
    {{- include "bellows.selector" . | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: webhooks}
    {{- if $metrics }}
    - {name: metrics, port: 9192, targetPort: metrics}
    {{- end }}
{{- with and $metrics .Values.serviceMonitor.enabled .Values.serviceMonitor }}
---
apiVersion: {{ .apiVersion | default "monitoring.coreos.com/v1" | quote }}
kind: ServiceMonitor
{{ include "bellows.metadata" (dict "root" $ "namespace" .namespace
     "labels" (include "bellows.textMap" (list .selector .additionalLabels) | fromYaml) "annotations" .annotations) }}
spec:
  namespaceSelector:
    matchNames: [{{ quote $ns }}]
  selector:
    matchLabels:
      {{- include "bellows.selector" $ | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ quote .interval }}
      scheme: https
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig: {insecureSkipVerify: true}{{/* Unless one is mounted, the certificate is self-signed. */}}
{{- end }}
---
{{- $v := deepCopy .Values }}
{{- $_ := set $v "extraEnv" $env }}
{{- /* In memory, since an emptyDir on disk is local storage, which would keep the node from scale-down. */}}
{{- $scratch := dict "name" "scratch" "emptyDir" (dict "medium" "Memory" "sizeLimit" "1Mi") }}
{{- $_ := set $v "extraVolumes" (append ($v.extraVolumes | default list) $scratch) }}
{{- $_ := set $v "extraVolumeMounts" (append ($v.extraVolumeMounts | default list) (dict "name" "scratch" "mountPath" "/tmp")) }}
{{- $root := dict "Values" $v "Release" .Release "Chart" .Chart }}
apiVersion: apps/v1
kind: Deployment
{{ include "bellows.metadata" (dict "root" . "annotations" $v.deployment.annotations) }}
spec:
  replicas: {{ int $v.replicaCount }}
  revisionHistoryLimit: {{ int $v.revisionHistoryLimit }}
  {{- with $v.updateStrategy }}
  strategy:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "bellows.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "bellows.textMap" (list $v.additionalLabels $v.podLabels (include "bellows.selector" . | fromYaml)) | nindent 8 }}
      {{- with $v.podAnnotations }}
      annotations:
        {{- include "bellows.textMap" (list .) | nindent 8 }}
      {{- end }}
    spec:
      {{- include "bellows.pod" $root | nindent 6 }}
      containers:
        - {{ include "bellows.container" $root | indent 10 | trim }}
          command: [bellows, operator]
          ports:
            - {name: webhooks, containerPort: {{ $env.WEBHOOKS_PORT | default 8443 | int }}}
            {{- with $metrics }}
            - {name: metrics, containerPort: {{ . }}}
            {{- end }}
          livenessProbe: {httpGet: {path: /healthz, port: 8081}}
          readinessProbe: {httpGet: {path: /readyz, port: 8081}}
          terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
