autoscalerStatus: Running
bellows:
  blockedNodes:
  - fix: loosen PodDisruptionBudget shop/db
    message: PodDisruptionBudget shop/db allows 0 disruptions
    name: b
    reason: BlockedByBudget
  - fix: loosen PodDisruptionBudget shop/db
    message: PodDisruptionBudget shop/db allows 0 disruptions
    name: c
    reason: BlockedByBudget
  - fix: kubectl annotate node e cluster-autoscaler.kubernetes.io/scale-down-disabled-
      --overwrite --namespace default
    message: it is annotated
    name: e
    reason: ScaleDownDisabledAnnotation
  costEstimated: true
  faults:
  - fix: add the rule
    message: forbidden to list nodes
    reason: MissingPermission
  hourlyCost: 0.6
  nodeReasons:
    BlockedByBudget: 2
    ControlPlane: 1
    NotUnderutilized: 1
    ScaleDownDisabledAnnotation: 1
    Underutilized: 1
  paused: true
  pausedUntil: "2026-03-02T13:00:00Z"
  podReasons:
    GroupAtMaximum: 2
  stuckPods:
  - fix: raise the maximum of general
    message: general would take it, but is at its maximum
    name: data/train-00000
    reason: GroupAtMaximum
  - fix: raise the maximum of general
    message: general would take it, but is at its maximum
    name: data/train-00001
    reason: GroupAtMaximum
  version: 1
  warnings:
  - the dump has no DaemonSets
clusterWide:
  health:
    lastProbeTime: "2026-03-02T12:00:00Z"
    lastTransitionTime: "2026-03-02T12:00:00Z"
    nodeCounts:
      longUnregistered: 0
      registered:
        notStarted: 0
        ready: 6
        suspended: 0
        total: 6
        unready:
          resourceUnready: 0
          total: 0
      unregistered: 0
    status: Healthy
  scaleDown:
    candidates: 1
    lastProbeTime: "2026-03-02T12:00:00Z"
    lastTransitionTime: "2026-03-02T12:00:00Z"
    status: CandidatesPresent
  scaleUp:
    lastProbeTime: "2026-03-02T12:00:00Z"
    lastTransitionTime: "2026-03-02T12:00:00Z"
    status: InProgress
nodeGroups:
- health:
    cloudProviderTarget: 5
    lastProbeTime: "2026-03-02T12:00:00Z"
    lastTransitionTime: "2026-03-02T12:00:00Z"
    maxSize: 10
    minSize: 1
    nodeCounts:
      longUnregistered: 0
      registered:
        notStarted: 0
        ready: 5
        suspended: 0
        total: 5
        unready:
          resourceUnready: 0
          total: 0
      unregistered: 0
    status: Healthy
  message: all ready
  name: general
  reason: Healthy
  scaleDown:
    candidates: 1
    lastProbeTime: "2026-03-02T12:00:00Z"
    lastTransitionTime: "2026-03-02T12:00:00Z"
    status: CandidatesPresent
  scaleUp:
    backoffInfo: {}
    lastProbeTime: "2026-03-02T12:00:00Z"
    lastTransitionTime: "2026-03-02T12:00:00Z"
    status: InProgress
- health:
    cloudProviderTarget: 1
    lastProbeTime: "2026-03-02T12:00:00Z"
    lastTransitionTime: "2026-03-02T12:00:00Z"
    maxSize: 2
    minSize: 1
    nodeCounts:
      longUnregistered: 0
      registered:
        notStarted: 0
        ready: 1
        suspended: 0
        total: 1
        unready:
          resourceUnready: 0
          total: 0
      unregistered: 0
    status: Healthy
  message: sold out until 12:05
  name: spot
  reason: Backoff
  scaleDown:
    lastProbeTime: "2026-03-02T12:00:00Z"
    lastTransitionTime: "2026-03-02T12:00:00Z"
    status: NoCandidates
  scaleUp:
    backoffInfo:
      errorCode: resource_unavailable
      errorMessage: sold out
    lastProbeTime: "2026-03-02T12:00:00Z"
    lastTransitionTime: "2026-03-02T12:00:00Z"
    status: Backoff
time: 2026-03-02 12:00:00 +0000 UTC
