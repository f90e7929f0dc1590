version: 1
description: With twenty groups silently sold out, the pods reach the one with stock within 10 boots.
duration: 25m
groups:
  - &spot {name: spot-1, size: 1, stock: 2, soldOut: hang, max: 30, cpu: 4, memory: 16Gi, price: 0.05}
  - {<<: *spot, name: spot-2, size: 0, stock: 0, price: 0.058}
  - {<<: *spot, name: spot-3, size: 0, stock: 0, price: 0.062}
  - {<<: *spot, name: spot-4, size: 0, stock: 0, price: 0.066}
  - {<<: *spot, name: spot-5, size: 0, stock: 0, price: 0.070}
  - {<<: *spot, name: spot-6, size: 0, stock: 0, price: 0.074}
  - {<<: *spot, name: spot-7, size: 0, stock: 0, price: 0.078}
  - {<<: *spot, name: spot-8, size: 0, stock: 0, price: 0.082}
  - {<<: *spot, name: spot-9, size: 0, stock: 0, price: 0.086}
  - {<<: *spot, name: spot-10, size: 0, stock: 0, price: 0.090}
  - {<<: *spot, name: spot-11, size: 0, stock: 0, price: 0.094}
  - {<<: *spot, name: spot-12, size: 0, stock: 0, price: 0.098}
  - {<<: *spot, name: spot-13, size: 0, stock: 0, price: 0.102}
  - {<<: *spot, name: spot-14, size: 0, stock: 0, price: 0.106}
  - {<<: *spot, name: spot-15, size: 0, stock: 0, price: 0.110}
  - {<<: *spot, name: spot-16, size: 0, stock: 0, price: 0.114}
  - {<<: *spot, name: spot-17, size: 0, stock: 0, price: 0.118}
  - {<<: *spot, name: spot-18, size: 0, stock: 0, price: 0.122}
  - {<<: *spot, name: spot-19, size: 0, stock: 0, price: 0.126}
  - {<<: *spot, name: spot-20, size: 0, stock: 0, price: 0.130}
  - {name: on-demand, max: 30, cpu: 4, memory: 16Gi, price: 0.19}
workloads:
  - {name: web, cpu: 1, replicas: 8}
events:
  - {at: 10m, workload: web, replicas: 36}

# expect 1 at 20m: totals pending 0
# expect 1 at 25m: group on-demand target 7 nodes 7
