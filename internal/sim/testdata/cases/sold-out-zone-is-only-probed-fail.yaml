version: 1
description: Nodes that a spread constraint would leave empty wait until the zone that is sold out delivers.
duration: 80m
groups:
  - &zone {name: east, zone: east, min: 1, max: 40, cpu: 4, memory: 16Gi, price: 0.17}
  - {<<: *zone, name: west, zone: west}
  - {<<: *zone, name: north, zone: north, stock: 1, soldOut: fail}
workloads:
  - {name: web, cpu: 1, spread: zone, replicas: 9}
events:
  - {at: 5m, workload: web, replicas: 72}
  - {at: 50m, group: north, set: {stock: 40}}

# expect 2 by 50m: call resize (east|west)
# expect 2 by 6m: call resize (east|west) from 1 to 2
# expect 0 by 50m: call resize north from 1 to [3-9]
# expect some by 50m: call resize north from 1 to 2
# expect 0: call remove (east|west)
# expect 1 at 80m: totals pending 0
# expect 3 at 80m: group .* target 6 nodes 6
