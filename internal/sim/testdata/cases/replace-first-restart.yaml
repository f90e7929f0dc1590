version: 1
description: A new process finishes what the last one released.
duration: 30m
flags: [--replace-pods-first]
groups:
  - {name: workers, size: 2, cpu: 8, memory: 32Gi, zone: a}
workloads:
  - {name: base, cpu: 5, nodes: [workers-2]}
  - {name: web, cpu: 500m, startup: 3m, budget: {minAvailable: 1}, nodes: [workers-1]}
events:
  - {at: 11m, restart: 30s}

# expect 1: call release
# expect 0 by 13m: call evict
# expect 1: call evict
# expect 1 by 14m: call remove workers-1
# expect 0: call restore
