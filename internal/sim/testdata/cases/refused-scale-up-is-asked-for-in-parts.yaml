version: 1
description: A cloud that refuses nine machines still gives the six that it has, if no other group can grow.
duration: 4m
groups:
  - {name: only, max: 20, cpu: 4, memory: 16Gi, stock: 6, soldOut: refuse}
workloads:
  - {name: web, cpu: 3, replicas: 9}

# expect 1 at 90s: totals pending 3
# expect 1 at 90s: group only target 6 nodes 6 Backoff
# expect 0 from 30s: call resize
