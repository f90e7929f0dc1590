version: 1
description: Each replacement takes 25 minutes to be ready, and no drain fails.
duration: 4h
groups:
  - {name: workers, size: 4, cpu: 8, memory: 32Gi}
workloads:
  - {name: base, cpu: 5, nodes: [workers-4]}
  - name: java
    replicas: 6
    cpu: 400m
    startup: 25m
    budget: {maxUnavailable: 1}
    nodes: [workers-1, workers-1, workers-2, workers-2, workers-3, workers-3]

# expect 6: call evict
# expect 3: record remove done
# expect 0: record remove failed
