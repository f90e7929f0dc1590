version: 1
description: With no other group, the node's own grows by one, and ends the size that it was.
duration: 30m
groups:
  - {name: spot, size: 1, cpu: 4, memory: 16Gi, spot: true, deletion: 30s}
workloads:
  - {name: web, replicas: 2, cpu: 1500m}
events:
  - {at: 1m, node: spot-1, interrupt: 2m}

# expect 1 by 1m1s: call resize spot from 1 to 2
# expect 1: call resize
# expect 1: node .* registers
# expect 1 at 30m: totals pending 0
