version: 1
description: Replacements take longer than a drain waits. Still one node is finished before the next.
duration: 12h
groups:
  - {name: workers, size: 4, cpu: 8, memory: 32Gi}
workloads:
  - {name: base, cpu: 5, nodes: [workers-4]}
  - name: java
    replicas: 6
    cpu: 400m
    startup: 80m
    budget: {maxUnavailable: 1}
    nodes: [workers-1, workers-1, workers-2, workers-2, workers-3, workers-3]

# expect 6: call evict
# expect 3: record remove done
# expect 0: record back-off
