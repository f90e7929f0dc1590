apiVersion: descheduler/v1alpha1
kind: DeschedulerPolicy
maxNoOfPodsToEvictPerNode: 2
evictLocalStoragePods: true
ignorePvcPods: true
strategies:
  HighNodeUtilization:
    enabled: false
  LowNodeUtilization:
    enabled: true
    params:
      namespaces: {exclude: [batch]}
      nodeResourceUtilizationThresholds:
        thresholds: {cpu: 20}
        targetThresholds: {cpu: 50}
  PodLifeTime:
    enabled: true
    params:
      thresholdPriority: 1000
      labelSelector: {matchLabels: {app: web}}
      podLifeTime: {maxPodLifeTimeSeconds: 60, states: [PodInitializing], podStatusPhases: [Pending]}
  RemoveFailedPods:
    enabled: true
  RemovePodsViolatingTopologySpreadConstraint:
    enabled: true
    params: {includeSoftConstraints: true, nodeFit: true}
