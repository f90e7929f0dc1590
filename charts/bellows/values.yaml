# These are the values of cluster-autoscaler's chart, with the same meanings, except where marked as Bellows' own.
# Those of the descheduler's chart are under "Descheduling". A key that none of the three knows fails the render: keep
# your own under global. The notes of an install name the values that have no effect, such as those of other clouds.
# A default that is shown as a comment is set by the templates, since the descheduler's chart has another.

image:
  # Required: where `make push IMAGE=...` put the image.
  repository: ""
  # Empty is the chart's appVersion. A digest may follow: v0.1.0@sha256:...
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# clusterapi, openshift, hetzner, gce, aws, azure or externalgrpc. Empty is aws if autoscalingGroups or
# autoDiscovery.clusterName is set. Otherwise it is required, unless the release is for descheduling alone.
cloudProvider: ""

# aws. The keys go through a Secret, and only with a region. IRSA and Pod Identity need none.
awsRegion: ""
awsAccessKeyID: ""
awsSecretAccessKey: ""
# A Secret of your own with the keys AwsAccessKeyId and AwsSecretAccessKey. The two values above then only switch it on.
# On azure, its keys are the names of the text values below, without "azure".
secretKeyRefNameOverride: ""
# The file for --cloud-config of aws, or of the sidecar. Mount it with extraVolumeSecrets.
cloudConfigPath: ""

# azure. The text values go through a Secret. Without the first two, the nodes' provider IDs give them.
azureSubscriptionID: ""
# On AKS, the node resource group.
azureResourceGroup: ""
azureVMType: vmss
# The first of these three ways to sign in that is set. Workload identity also needs its pod label and annotation.
azureUseWorkloadIdentityExtension: false
azureUseManagedIdentityExtension: false
azureUserAssignedIdentityID: ""
azureTenantID: ""
azureClientID: ""
azureClientSecret: ""
azureEnableForceDelete: false

# Bellows' own: with externalgrpc, run cluster-autoscaler's gRPC wrapper in the pod. It gets autoscalingGroups,
# cloudConfigPath, the environment and the mounts.
providerSidecar:
  # It must have a numeric user other than root.
  image: ""
  command: []
  # Such as [--cloud-provider=scaleway]. autoDiscovery does not reach it, so give its discovery flags here.
  args: []
  resources: {}
  # Of each call.
  timeout: 30s

# Objects are named RELEASE-NAME, where NAME is PROVIDER-cluster-autoscaler unless overridden.
nameOverride: ""
fullnameOverride: ""

# Bellows' own: install the operator instead, which runs what ClusterAutoscaler, MachineAutoscaler and KubeDescheduler
# ask for. extraEnv holds its other settings.
operator:
  enabled: false
  # Of the MachineAutoscalers, their groups and the autoscaler. Empty is the release's.
  namespace: ""
  deschedulerNamespace: openshift-kube-descheduler-operator
  # Install those of the three definitions that the cluster lacks.
  crds: true

# Bellows' own: only record the cluster, for bellows simulate, under a role that cannot write. cloudProvider and the
# groups are optional, and mean what they do for scaling.
recorder:
  enabled: false
  for: 7d
  # A PersistentVolumeClaim for the files. Empty is an emptyDir, which goes with the pod.
  existingClaim: ""

## Groups

# gce:     {name: URL of a managed instance group, minSize: 0, maxSize: 10}
# aws:     {name: name of an Auto Scaling group, minSize: 0, maxSize: 10}
# azure:   {name: name of a scale set, minSize: 0, maxSize: 10}
# hetzner: {name: pool, minSize: 0, maxSize: 10, instanceType: cpx32, region: fsn1}
autoscalingGroups: []
# gce: {name: gke-prod-, minSize: 0, maxSize: 10}. The limits hold for each group whose name starts so.
autoscalingGroupsnamePrefix: []
# clusterapi and openshift: which machine objects are groups. With none of these, all that have a maximum size.
# aws: with a clusterName, the groups that have all of the tags.
# azure: the sets with the tags cluster-autoscaler-enabled=true and cluster-autoscaler-name=CLUSTERNAME.
autoDiscovery:
  clusterName: ""
  # tags: [k8s.io/cluster-autoscaler/enabled, "k8s.io/cluster-autoscaler/{{ .Values.autoDiscovery.clusterName }}"]
  namespace: ""
  # Such as [{team: shop}].
  labels: []

# Where the workload cluster and then the management cluster are found: incluster-incluster, incluster-kubeconfig,
# kubeconfig-incluster, kubeconfig-kubeconfig or single-kubeconfig.
clusterAPIMode: incluster-incluster
# A Secret that holds the workload cluster's kubeconfig under the key "value", and the path at which it appears.
clusterAPIKubeconfigSecret: ""
clusterAPIWorkloadKubeconfigPath: /etc/kubernetes/value
# The management cluster's kubeconfig. Mount it with extraVolumeSecrets.
clusterAPICloudConfigPath: /etc/kubernetes/mgmt-kubeconfig
# In kubeconfig-incluster mode, the workload cluster's namespace for the Lease and the status. Empty is kube-system.
clusterAPIConfigMapsNamespace: ""

## Descheduling

# A DeschedulerPolicy, as values or as text. With a cloudProvider its moves join the autoscaler's plan, and without one
# the release only deschedules. A change needs no restart. For descheduling alone, values without profiles get the
# default profile, and null leaves the ConfigMap to you.
deschedulerPolicy: {}
# For a policy given as values that names none.
deschedulerPolicyAPIVersion: descheduler/v1alpha2
# For descheduling alone: CronJob or Deployment. Empty is CronJob, unless the release has a Deployment or the values are
# a Deployment's alone, as deschedulingInterval is.
kind: ""
# Between the cycles of a Deployment. Empty is 5m for descheduling alone. With scaling it is the scan interval, or 5m
# after a cycle that evicts under a policy with limits.
deschedulingInterval: ""
# For a CronJob.
schedule: "*/2 * * * *"
# For descheduling alone, the defaults are those of files/descheduler.yaml, securityContext is the container's, and
# there is no Service or PodDisruptionBudget by default. The rest of the descheduler's values apply only then:
#   CronJob     suspend, timeZone, startingDeadlineSeconds, successfulJobsHistoryLimit, failedJobsHistoryLimit,
#               ttlSecondsAfterFinished, activeDeadlineSeconds, cronJobApiVersion, cronJobLabels, cronJobAnnotations,
#               jobLabels, jobAnnotations
#   Deployment  replicas, leaderElection, deploymentAnnotations, service.enabled, podDisruptionBudget.enabled
#   Both        cmdOptions, command, namespaceOverride, commonLabels, imagePullSecrets, ports, livenessProbe,
#               podSecurityContext, serviceAccount, automountServiceAccountToken, extraServiceAccountVolumes,
#               extraServiceAccountVolumeMounts

## Flags and environment

# Flags without their dashes. A key is cut at its first "_", so startup-taint_1 and startup-taint_2 repeat a flag.
# The roles and ports follow the flags: dry-run gets a role that can only read.
extraArgs: {}
# Arguments that are appended as written.
customArgs: []
# Priorities for extraArgs.expander=priority, as text or as {10: [".*spot.*"]}.
expanderPriorities: {}
priorityConfigMapAnnotations: {}

# {NAME: value}
extraEnv: {}
# {NAME: {name: Secret or ConfigMap, key: key}}
extraEnvSecrets: {}
extraEnvConfigMaps: {}
envFromSecret: ""
envFromConfigMap: ""
# {volume: {name: Secret, mountPath: /path, items: []}}
extraVolumeSecrets: {}
extraVolumes: []
extraVolumeMounts: []

## Permissions

rbac:
  create: true
  # False grants only a Role, for a clusterapi release that reaches its workload cluster through a kubeconfig.
  clusterScoped: true
  # Grants what the pod annotation bellows.io/replace-first needs. The flag --replace-pods-first grants it too.
  replacePodsFirst: false
  annotations: {}
  additionalRules: []
  serviceAccount:
    create: true
    name: ""
    # Such as iam.gke.io/gcp-service-account.
    annotations: {}
    automountServiceAccountToken: true

## The pod

replicaCount: 1
revisionHistoryLimit: 10
updateStrategy: {}
deployment:
  annotations: {}
  selector: {}
additionalLabels: {}
# These join an autoscaler's selector, so they cannot change after the install.
podLabels: {}
podAnnotations: {}
priorityClassName: system-cluster-critical
# Bellows' own. GKE admits a system priority class outside kube-system only where a ResourceQuota names it, so the
# chart makes one there. It limits nothing.
resourceQuota:
  create: true
# Go's memory limit follows the container's.
resources: {}
# Keys given here are laid over defaults that meet the "restricted" Pod Security Standard.
securityContext: {}
containerSecurityContext: {}
initContainers: []
nodeSelector: {}
affinity: {}
tolerations: []
topologySpreadConstraints: []
hostNetwork: false
dnsPolicy: ClusterFirst
dnsConfig: {}
podDisruptionBudget:
  # To give minAvailable, set this to null.
  # maxUnavailable: 1
  annotations: {}
  selector: {}
vpa:
  enabled: false
  updateMode: Auto
  recommender: default
  containerPolicy: {}

## Monitoring

service:
  # create: true
  type: ClusterIP
  servicePort: 8085
  portName: http
  annotations: {}
  labels: {}
  selector: {}
  clusterIP: ""
  externalIPs: []
  loadBalancerIP: ""
  loadBalancerSourceRanges: []
serviceMonitor:
  enabled: false
  # namespace: monitoring
  # interval: 10s
  # Labels by which Prometheus selects the ServiceMonitor.
  selector:
    release: prometheus-operator
  annotations: {}
  path: /metrics
  relabelings: []
  metricRelabelings: []
prometheusRule:
  enabled: false
  namespace: monitoring
  additionalLabels: {}
  interval: ""
  # Bellows' own: the alerts of files/alerts.yaml, which rely on the ServiceMonitor's labels.
  alerts: true
  rules: []
# Bellows' own: a ConfigMap for Grafana's sidecar to load.
grafanaDashboard:
  enabled: false
  # Empty is the release's.
  namespace: ""
  labels:
    grafana_dashboard: "1"

# More manifests. They may use templates.
extraObjects: []
