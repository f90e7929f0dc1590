version: 1
description: No more pods are released at once than maxSurge allows, under a PDB that allows no disruption.
duration: 30m
flags: [--replace-pods-first]
groups:
  - {name: workers, size: 2, cpu: 8, memory: 32Gi, zone: a}
workloads:
  - {name: base, cpu: 5, nodes: [workers-2]}
  - {name: web, replicas: 5, cpu: 200m, startup: 1m, budget: {maxUnavailable: 0}, nodes: [workers-1, workers-1, workers-1, workers-1, workers-1]}

# expect 2 by 11m: call release
# expect 0 by 11m: call evict
# expect 5: call release
# expect 5: call evict
# expect 1 by 14m: call remove workers-1
# expect 0: call restore
