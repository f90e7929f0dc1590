version: 1
description: A zone that has stock again gets no nodes that would stay empty while another is still sold out.
duration: 3h
groups:
  - &zone {name: east, zone: east, min: 1, max: 40, cpu: 4, memory: 16Gi, price: 0.17}
  - {<<: *zone, name: west, zone: west, stock: 1, soldOut: fail}
  - {<<: *zone, name: north, zone: north, stock: 1, soldOut: fail}
workloads:
  - {name: web, cpu: 1, spread: zone, replicas: 9}
events:
  - {at: 5m, workload: web, replicas: 72}
  - {at: 15m, group: west, set: {stock: 40}}
  - {at: 2h, group: north, set: {stock: 40}}

# expect 1 at 2h: group west target 2 nodes 2
# expect 0 by 2h: call resize west from 2
# expect 0: call remove east
# expect 1 at 3h: totals pending 0
# expect 3 at 3h: group .* target 6 nodes 6
