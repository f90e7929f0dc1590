apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
nodeSelector: pool=general
maxNoOfPodsToEvictPerNode: 2
maxNoOfPodsToEvictPerNamespace: 0
maxNoOfPodsToEvictTotal: 10
evictionFailureEventNotification: true
gracePeriodSeconds: 45
metricsProviders:
  - source: KubernetesMetrics
  - source: Prometheus
    prometheus:
      url: https://prometheus.example
      authToken:
        secretReference: {namespace: monitoring, name: reader}
profiles:
  - name: all
    pluginConfig:
      - name: DefaultEvictor
        args:
          labelSelector: {matchLabels: {tier: web}}
          namespaceLabelSelector:
            matchExpressions: [{key: frozen, operator: DoesNotExist}]
          priorityThreshold: {name: gold}
          nodeFit: true
          nodeSelector: spot=true
          minReplicas: 2
          minPodAge: 5m
          noEvictionPolicy: Mandatory
          podProtections:
            defaultDisabled: [PodsWithLocalStorage, DaemonSetPods, FailedBarePods]
            extraEnabled: [PodsWithPVC, PodsWithoutPDB, PodsWithResourceClaims]
            config:
              PodsWithPVC:
                protectedStorageClasses: [{name: local}]
      - name: RemovePodsViolatingNodeTaints
        args:
          includePreferNoSchedule: true
          includedTaints: [retired=true]
          namespaces: {exclude: [kube-system]}
      - name: RemovePodsViolatingNodeAffinity
        args:
          nodeAffinityType: [preferredDuringSchedulingIgnoredDuringExecution]
          labelSelector: {matchLabels: {app: web}}
      - name: RemovePodsViolatingInterPodAntiAffinity
        args: {includePreferred: true}
      - name: RemovePodsHavingTooManyRestarts
        args: {podRestartThreshold: 5, includingInitContainers: true, states: [CrashLoopBackOff]}
      - name: RemoveFailedPods
        args: {reasons: [OOMKilled], exitCodes: [137], excludeOwnerKinds: [Job], includingInitContainers: true}
      - name: PodLifeTime
        args:
          maxPodLifeTimeSeconds: 2.592e+06
          states: [Succeeded]
          conditions: [{type: Ready, status: "False", reason: PodCompleted, minTimeSinceLastTransitionSeconds: 60}]
          exitCodes: [0]
          ownerKinds: {include: [Job]}
          includingInitContainers: true
          includingEphemeralContainers: true
      - name: RemoveDuplicates
        args: {excludeOwnerKinds: [StatefulSet], namespaces: {include: [shop], exclude: [tenant-*]}}
      - name: RemovePodsViolatingTopologySpreadConstraint
        args:
      - name: LowNodeUtilization
        args:
          thresholds: {MetricResource: 30}
          targetThresholds: {MetricResource: 10.5}
          useDeviationThresholds: true
          numberOfNodes: 1
          evictionLimits: {node: 3}
          evictableNamespaces: {exclude: [batch]}
          metricsUtilization: {source: Prometheus, prometheus: {query: load}}
      - name: HighNodeUtilization
        args: {thresholds: {cpu: 20}, numberOfNodes: 2, evictionModes: [OnlyThresholdingResources]}
    plugins:
      filter:
        enabled: [DefaultEvictor]
      sort:
        enabled: null
      deschedule:
        enabled:
          - RemovePodsViolatingNodeTaints
          - RemovePodsViolatingNodeAffinity
          - RemovePodsViolatingInterPodAntiAffinity
          - RemovePodsHavingTooManyRestarts
          - RemoveFailedPods
          - PodLifeTime
      balance:
        enabled: [RemoveDuplicates, RemovePodsViolatingTopologySpreadConstraint, LowNodeUtilization, HighNodeUtilization]
