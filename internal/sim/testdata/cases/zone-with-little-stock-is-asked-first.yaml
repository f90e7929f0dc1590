version: 1
description: After a zone's probe has come, its other nodes are asked for ahead of those that depend on them.
duration: 60m
groups:
  - &zone {name: east, zone: east, min: 1, max: 40, cpu: 4, memory: 16Gi, price: 0.17}
  - {<<: *zone, name: west, zone: west}
  - {<<: *zone, name: north, zone: north, stock: 1}
workloads:
  - {name: web, cpu: 1, spread: zone, replicas: 9}
events:
  - {at: 5m, workload: web, replicas: 120}
  - {at: 15m, group: north, set: {stock: 3}}

# expect 1: call resize north from 2 to 10
# expect 0: call remove (east|west)
# expect 2 at 60m: group (east|west) target 4 nodes 4
