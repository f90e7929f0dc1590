version: 1
description: The flag leaves a StatefulSet to an ordinary eviction.
duration: 30m
flags: [--replace-pods-first]
groups:
  - {name: workers, size: 2, cpu: 8, memory: 32Gi, zone: a}
workloads:
  - {name: base, cpu: 5, nodes: [workers-2]}
  - {name: db, kind: StatefulSet, cpu: 500m, nodes: [workers-1]}

# expect 0: call release
# expect 1: call evict default/db-0
# expect 1: call remove workers-1
