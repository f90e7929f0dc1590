# The names of the values of cluster-autoscaler's chart 9.59 and the descheduler's 0.36, each with a sample that is not
# its default. Laid over the base, a used value changes the objects, a refused one fails the render by name, and an
# unused one, which does nothing in that chart either, is named in the notes.
- base:
    cloudProvider: clusterapi
    clusterAPIMode: kubeconfig-kubeconfig
    extraArgs: {expander: priority}
    expanderPriorities: {"1": [a]}
    prometheusRule: {enabled: true}
    serviceMonitor: {enabled: true}
    vpa: {enabled: true}
  used:
    additionalLabels: {a: b}
    affinity: {nodeAffinity: {}}
    autoDiscovery.clusterName: x
    autoDiscovery.labels: [{a: b}]
    autoDiscovery.namespace: x
    autoscalingGroups: [{name: x, minSize: 0, maxSize: 1}]
    cloudProvider: gce
    clusterAPICloudConfigPath: /x
    clusterAPIKubeconfigSecret: x
    clusterAPIMode: single-kubeconfig
    clusterAPIWorkloadKubeconfigPath: /x
    containerSecurityContext: {runAsUser: 7}
    customArgs: [--regional]
    deployment.annotations: {a: b}
    deployment.selector: {a: b}
    dnsConfig: {searches: [x]}
    dnsPolicy: Default
    envFromConfigMap: x
    envFromSecret: x
    expanderPriorities: {"2": [b]}
    extraArgs: {v: 2}
    extraEnv: {A: b}
    extraEnvConfigMaps: {A: {key: k}}
    extraEnvSecrets: {A: {key: k}}
    extraObjects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: x}}]
    extraVolumeMounts: [{name: x, mountPath: /x}]
    extraVolumeSecrets: {x: {mountPath: /x}}
    extraVolumes: [{name: x}]
    fullnameOverride: x
    hostNetwork: true
    image.pullPolicy: Always
    image.pullSecrets: [x]
    image.repository: registry.example/x
    image.tag: x
    initContainers: [{name: x}]
    nameOverride: x
    nodeSelector: {a: b}
    podAnnotations: {a: b}
    podDisruptionBudget.annotations: {a: b}
    podDisruptionBudget.maxUnavailable: 2
    podDisruptionBudget.selector: {a: b}
    podLabels: {a: b}
    priorityClassName: x
    priorityConfigMapAnnotations: {a: b}
    prometheusRule.additionalLabels: {a: b}
    prometheusRule.enabled: false
    prometheusRule.interval: 1m
    prometheusRule.namespace: x
    prometheusRule.rules: [{alert: X}]
    rbac.additionalRules: [{verbs: [get]}]
    rbac.annotations: {a: b}
    rbac.clusterScoped: false
    rbac.create: false
    rbac.serviceAccount.annotations: {a: b}
    rbac.serviceAccount.automountServiceAccountToken: false
    rbac.serviceAccount.create: false
    rbac.serviceAccount.name: x
    replicaCount: 2
    resources: {limits: {cpu: 1}}
    revisionHistoryLimit: 2
    securityContext: {fsGroup: 7}
    service.annotations: {a: b}
    service.clusterIP: None
    service.create: false
    service.externalIPs: [192.0.2.1]
    service.labels: {a: b}
    service.loadBalancerIP: 192.0.2.1
    service.loadBalancerSourceRanges: [192.0.2.0/24]
    service.portName: x
    service.selector: {a: b}
    service.servicePort: 80
    service.type: NodePort
    serviceMonitor.annotations: {a: b}
    serviceMonitor.enabled: false
    serviceMonitor.interval: 1m
    serviceMonitor.metricRelabelings: [{action: keep}]
    serviceMonitor.namespace: x
    serviceMonitor.path: /x
    serviceMonitor.relabelings: [{action: keep}]
    serviceMonitor.selector: {a: b}
    tolerations: [{operator: Exists}]
    topologySpreadConstraints: [{maxSkew: 1}]
    updateStrategy: {type: Recreate}
    vpa.containerPolicy: {mode: "Off"}
    vpa.enabled: false
    vpa.recommender: x
    vpa.updateMode: Initial
  refused:
    kubeTargetVersionOverride: 1.20.0
    podDisruptionBudget.minAvailable: 1 # beside the default maxUnavailable
    rbac.pspEnabled: true
    # Misspelt.
    extraArg: {dry-run: true}
    autoDiscovery.clustername: x
    rbac.serviceAccount.annotation: {a: b}
    # The descheduler's.
    automountServiceAccountToken: false
    cmdOptions: {dry-run: true}
    kind: CronJob
    replicas: 0
    schedule: 0 3 * * 0
    suspend: true
  unused:
    autoDiscovery.roles: [x]
    autoDiscovery.tags: [x]
    autoscalingGroupsnamePrefix: [{name: x, minSize: 0, maxSize: 1}]
    awsAccessKeyID: x
    awsRegion: x
    awsSecretAccessKey: x
    azureClientID: x
    azureClientSecret: x
    azureEnableForceDelete: true
    azureEnableVMSSEtag: true
    azureResourceGroup: x
    azureSubscriptionID: x
    azureTenantID: x
    azureUseManagedIdentityExtension: true
    azureUseWorkloadIdentityExtension: true
    azureUserAssignedIdentityID: x
    azureVMType: standard
    civoApiKey: x
    civoApiUrl: x
    civoClusterID: x
    civoRegion: x
    cloudConfigPath: /x
    kwokConfigMapName: x
    magnumCABundlePath: /x
    magnumClusterName: x
    secretKeyRefNameOverride: x

- base: {cloudProvider: clusterapi, clusterAPIMode: kubeconfig-incluster}
  used:
    clusterAPIConfigMapsNamespace: x

- base: {cloudProvider: gce}
  used:
    autoscalingGroupsnamePrefix: [{name: x, minSize: 0, maxSize: 1}]
  unused:
    autoDiscovery.namespace: x
    clusterAPIMode: single-kubeconfig

- base: {operator: {enabled: true}}
  used:
    revisionHistoryLimit: 2
    updateStrategy: {type: Recreate}
  refused:
    cmdOptions: {dry-run: true}
    extraArgs: {dry-run: true}
    rbac.clusterScoped: false
  unused:
    customArgs: [--regional]
    service.type: NodePort

- base: {kind: CronJob}
  used:
    activeDeadlineSeconds: 60
    affinity: {nodeAffinity: {}}
    automountServiceAccountToken: false
    cmdOptions: {dry-run: true}
    command: [/bin/descheduler, --disable-metrics]
    commonLabels: {a: b}
    cronJobAnnotations: {a: b}
    cronJobApiVersion: batch/v1beta1
    cronJobLabels: {a: b}
    deschedulerPolicy: {maxNoOfPodsToEvictPerNode: 2}
    dnsConfig: {searches: [x]}
    extraServiceAccountVolumeMounts: [{name: x, mountPath: /x}]
    extraServiceAccountVolumes: [{name: x}]
    failedJobsHistoryLimit: 0
    fullnameOverride: x
    image.pullPolicy: Always
    image.repository: registry.example/x
    image.tag: x
    imagePullSecrets: [{name: x}]
    initContainers: [{name: x}]
    jobAnnotations: {a: b}
    jobLabels: {a: b}
    kind: Deployment
    livenessProbe: {periodSeconds: 7}
    nameOverride: x
    namespaceOverride: x
    nodeSelector: {a: b}
    podAnnotations: {a: b}
    podLabels: {a: b}
    podSecurityContext: {fsGroup: 7}
    ports: [{containerPort: 7}]
    priorityClassName: x
    rbac.create: false
    resources: {limits: {cpu: null}}
    schedule: 0 3 * * 0
    securityContext: {runAsUser: 7}
    serviceAccount.annotations: {a: b}
    serviceAccount.automountServiceAccountToken: false
    serviceAccount.create: false
    serviceAccount.name: x
    startingDeadlineSeconds: 200
    successfulJobsHistoryLimit: 0
    suspend: true
    timeZone: Etc/UTC
    tolerations: [{operator: Exists}]
    topologySpreadConstraints: [{maxSkew: 1}]
    ttlSecondsAfterFinished: 600
  refused:
    autoDiscovery.clusterName: x
    cmdOption: {dry-run: true}
    command: [sh, -c, x]
    deschedulerPolicy.strategies: {RemoveDuplicates: {enabled: true}}
    image.repository: registry.example/descheduler/descheduler
    leaderElection.enable: true
  unused:
    deschedulingInterval: 1m
    leaderElection.enabled: true
    replicas: 2

- base:
    kind: Deployment
    deschedulerPolicy: {profiles: []}
    leaderElection: {enabled: true}
    podDisruptionBudget: {enabled: true}
    service: {enabled: true}
    serviceMonitor: {enabled: true}
  used:
    deploymentAnnotations: {a: b}
    deschedulerPolicyAPIVersion: descheduler/v1alpha1
    deschedulingInterval: 1m
    leaderElection.enabled: false
    leaderElection.leaseDuration: 15s
    leaderElection.renewDeadline: 10s
    leaderElection.resourceLock: leases
    leaderElection.resourceName: x
    leaderElection.resourceNamescape: x
    leaderElection.resourceNamespace: x
    leaderElection.retryPeriod: 2s
    podDisruptionBudget.annotations: {a: b}
    podDisruptionBudget.enabled: false
    podDisruptionBudget.maxUnavailable: 1
    podDisruptionBudget.minAvailable: 2
    podDisruptionBudget.unhealthyPodEvictionPolicy: AlwaysAllow
    replicas: 2
    service.enabled: false
    service.ipFamilies: [IPv6]
    service.ipFamilyPolicy: SingleStack
    serviceMonitor.additionalLabels: {a: b}
    serviceMonitor.apiVersion: monitoring.example/v1
    serviceMonitor.enabled: false
    serviceMonitor.honorLabels: false
    serviceMonitor.insecureSkipVerify: false
    serviceMonitor.interval: 10s
    serviceMonitor.metricRelabelings: [{action: keep}]
    serviceMonitor.namespace: monitoring
    serviceMonitor.relabelings: [{action: keep}]
    serviceMonitor.serverName: x
  refused:
    suspend: true
  unused:
    jobLabels: {a: b}
    schedule: 0 3 * * 0
