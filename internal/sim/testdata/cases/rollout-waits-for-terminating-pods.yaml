version: 1
description: A rollout's new pods fit once the old ones have ended, which is sooner than a node could come.
duration: 2h
groups:
  - {name: a, size: 1, cpu: 8, memory: 32Gi}
workloads:
  - {name: api, cpu: 1, replicas: 6}
events:
  - {at: 10m, every: 30m, workload: api, rollout: true}

# expect 0: call resize
