version: 1
description: With two groups silently sold out, the pods reach the one with stock within 6 boots.
duration: 25m
groups:
  - &spot {name: spot-1, size: 1, stock: 2, soldOut: hang, max: 30, cpu: 4, memory: 16Gi, price: 0.05}
  - {<<: *spot, name: spot-2, size: 0, stock: 0, price: 0.058}
  - {name: on-demand, max: 30, cpu: 4, memory: 16Gi, price: 0.19}
workloads:
  - {name: web, cpu: 1, replicas: 8}
events:
  - {at: 10m, workload: web, replicas: 36}

# expect 1 at 16m: totals pending 0
# expect 1 at 25m: group on-demand target 7 nodes 7
