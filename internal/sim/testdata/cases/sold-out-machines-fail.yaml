version: 1
description: Failed machines are rolled back, and the next group is used.
duration: 10m
flags: [--expander=priority]
groups:
  - {name: first, priority: 20, cpu: 4, memory: 16Gi, stock: 0, soldOut: fail}
  - {name: second, priority: 10, cpu: 4, memory: 16Gi}
workloads:
  - {name: web, replicas: 3, cpu: 3}

# expect 1: call resize first from 0 to 3
# expect 1 by 13s: call resize second from 0 to 3
# expect 1 at 15s: group first target 0 
# expect 1 at 1m: group first .*resource_unavailable
# expect 1: call resize second
# expect 1 at 10m: totals pending 0
