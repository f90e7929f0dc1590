version: 1
description: Restarts do not reset the unneeded time, and a node that gained a pod meanwhile stays.
duration: 20m
groups:
  - {name: workers, size: 6, cpu: 4, memory: 16Gi, deletion: 30s}
workloads:
  - {name: web, replicas: 0, cpu: 500m, nodes: [workers-3]}
events:
  - {at: 3m, every: 3m, restart: 20s}
  - {at: 9m10s, workload: web, replicas: 1}

# expect 0 by 10m: call remove
# expect 1 at 13m: group workers target 1 nodes 1
# expect 0: call (evict|remove .*workers-3)
# expect 1 at 20m: node workers-3 keep \[\]
