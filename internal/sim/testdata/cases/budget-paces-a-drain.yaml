version: 1
description: A drain evicts no faster than the budget allows, and waits for it.
duration: 20m
groups:
  - {name: workers, size: 2, cpu: 8, memory: 32Gi}
workloads:
  - {name: base, cpu: 5, nodes: [workers-2]}
  - {name: web, replicas: 3, cpu: 500m, startup: 20s, budget: {maxUnavailable: 1}, nodes: [workers-1, workers-1, workers-1]}

# expect 1 by 10m20s: call evict
# expect 3: call evict
# expect 1 by 12m: call remove workers-1
# expect 0: call resize
