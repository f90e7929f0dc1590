version: 1
description: With both of two zones sold out, the first to have stock again gets one node until the other has too.
duration: 2h
groups:
  - &zone {name: west, zone: west, min: 1, max: 40, cpu: 4, memory: 16Gi, price: 0.17, stock: 1, soldOut: fail}
  - {<<: *zone, name: north, zone: north}
workloads:
  - {name: web, cpu: 1, spread: zone, replicas: 6}
events:
  - {at: 5m, workload: web, replicas: 24}
  - {at: 15m, group: west, set: {stock: 40}}

# expect 0 from 6m: call resize west from \d+ to [3-9]
# expect 1 at 2h: group west target 2 nodes 2
