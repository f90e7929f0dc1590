version: 1
description: Only the machines that did not come are bought elsewhere.
duration: 10m
flags: [--expander=priority]
groups:
  - {name: first, priority: 20, cpu: 4, memory: 16Gi, stock: 1, soldOut: fail}
  - {name: second, priority: 10, cpu: 4, memory: 16Gi}
workloads:
  - {name: web, replicas: 3, cpu: 3}

# expect 1: call resize first from 0 to 3
# expect 1 by 13s: call resize second from 0 to 2
# expect 1 at 15s: group first target 1 
# expect 1 at 1m: group first .*resource_unavailable
# expect 1: call resize second
# expect 1 at 10m: totals pending 0
