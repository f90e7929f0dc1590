version: 1
description: With six groups silently sold out, the pods reach the one with stock within 8 boots.
duration: 25m
groups:
  - &spot {name: spot-1, size: 1, stock: 2, soldOut: silent, max: 30, cpu: 4, memory: 16Gi, price: 0.05}
  - {<<: *spot, name: spot-2, size: 0, stock: 0, price: 0.058}
  - {<<: *spot, name: spot-3, size: 0, stock: 0, price: 0.062}
  - {<<: *spot, name: spot-4, size: 0, stock: 0, price: 0.066}
  - {<<: *spot, name: spot-5, size: 0, stock: 0, price: 0.070}
  - {<<: *spot, name: spot-6, size: 0, stock: 0, price: 0.074}
  - {name: on-demand, max: 30, cpu: 4, memory: 16Gi, price: 0.19}
workloads:
  - {name: web, cpu: 1, replicas: 8}
events:
  - {at: 10m, workload: web, replicas: 36}

# expect 1 at 18m: totals pending 0
# expect 1 at 25m: group on-demand target 7 nodes 7
