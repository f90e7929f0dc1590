version: 1
description: A group in a rollout may grow but not shrink.
duration: 1h
groups:
  - {name: workers, size: 4, cpu: 4, memory: 16Gi, rollout: true}
workloads:
  - {name: web, replicas: 3, cpu: 3, nodes: [workers-1, workers-2, workers-3]}
events:
  - {at: 15m, workload: web, replicas: 5}
  - {at: 20m, workload: web, replicas: 3}
  - {at: 40m, group: workers, set: {rollout: false}}

# expect 1 at 14m: node workers-4 keep .*rollout
# expect 1: call resize
# expect 1 from 15m by 15m10s: call resize workers from 4 to 5
# expect 0 by 40m: call (remove|update .*ToBeDeleted)
# expect 1 at 51m: group workers target 3 nodes 3
