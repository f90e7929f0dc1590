version: 1
description: Slow starters move one at a time, through a restart of the controller.
duration: 20m
groups:
  - {name: a, zone: a, min: 1, cpu: 4, memory: 16Gi}
  - {name: b, zone: b, min: 1, cpu: 4, memory: 16Gi}
workloads:
  - {name: web, replicas: 6, cpu: 100m, spread: zone, startup: 2m, nodes: [a-1, a-1, a-1, a-1, a-1, a-1]}
events:
  - {at: 30s, restart: 1s}
policy: |
  apiVersion: descheduler/v1alpha1
  kind: DeschedulerPolicy
  strategies:
    RemovePodsViolatingTopologySpreadConstraint: {enabled: true}

# expect 1 by 119s: call evict
# expect 2 by 239s: call evict
# expect 3: call evict
