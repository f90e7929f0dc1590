version: 1
description: A node above the threshold that can be spared is emptied by a rollout, and goes with no eviction.
duration: 40m
groups:
  - {name: workers, size: 3, cpu: 8, memory: 32Gi}
workloads:
  - {name: db, replicas: 2, cpu: 5, nodes: [workers-1, workers-2]}
  - {name: web, replicas: 5, cpu: 900m, nodes: [workers-3, workers-3, workers-3, workers-3, workers-3]}
events:
  - {at: 20m, workload: web, rollout: true}

# expect 1 at 19m: node workers-3 keep .*so that it may empty
# expect 0 by 30m: call remove
# expect 1: call remove workers-3
# expect 0: call evict
# expect 0: call resize
