version: 1
description: Protected jobs keep coming, and the scheduler spreads them, so no node would ever empty by itself.
duration: 3h
flags: [--max-bulk-soft-taint-count=0]
groups:
  - {name: workers, size: 6, cpu: 4, memory: 16Gi}
workloads:
  - {name: ci, kind: Job, runs: 15m, cpu: 500m, replicas: 6, safeToEvict: false}
  - {name: lint, kind: Job, runs: 15m, cpu: 500m, replicas: 0, safeToEvict: false}
events:
  - {at: 16m, every: 16m, workload: ci, replicas: 6}
  - {at: 8m, every: 16m, workload: lint, replicas: 6}

# expect 0: call (resize|evict)
# expect 1 at 2h: group workers target 2 nodes 2
