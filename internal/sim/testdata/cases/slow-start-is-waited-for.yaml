version: 1
description: Each replacement takes ten minutes to be ready, and the PDB allows one at a time.
duration: 90m
groups:
  - {name: workers, size: 4, cpu: 8, memory: 32Gi}
workloads:
  - {name: base, cpu: 5, nodes: [workers-4]}
  - name: java
    replicas: 6
    cpu: 400m
    startup: 10m
    budget: {maxUnavailable: 1}
    nodes: [workers-1, workers-1, workers-2, workers-2, workers-3, workers-3]

# expect 6: call evict
# expect 3 by 65m: call remove
# expect 0: .*EvictionTimedOut
