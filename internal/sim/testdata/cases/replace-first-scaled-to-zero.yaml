version: 1
description: A released pod goes when its Deployment is scaled to zero, though its PDB refuses an eviction.
duration: 30m
flags: [--replace-pods-first]
groups:
  - {name: workers, size: 2, cpu: 8, memory: 32Gi, zone: a}
workloads:
  - {name: base, cpu: 5, nodes: [workers-2]}
  - {name: web, cpu: 500m, startup: 5m, budget: {minAvailable: 1}, nodes: [workers-1]}
events:
  - {at: 11m, workload: web, replicas: 0}

# expect 1 from 11m by 11m5s: call restore
# expect 1 by 11m10s: pod default/web-1 is gone
# expect 0: call evict
# expect 1: call remove workers-1
