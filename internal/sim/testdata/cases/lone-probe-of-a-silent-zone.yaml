version: 1
description: Both groups of zone a are silent. The second is probed alone, and zone b's nodes wait for that too.
duration: 30m
groups:
  - &a {name: spot-a, zone: a, size: 1, max: 30, cpu: 4, memory: 16Gi, price: 0.1, stock: 1, soldOut: silent}
  - {<<: *a, name: std-a, price: 0.15}
  - {<<: *a, name: spot-b, zone: b, size: 2, stock: unlimited}
workloads:
  - {name: web, cpu: 3, replicas: 4, spread: zone}
events:
  - {at: 1m, workload: web, replicas: 40}

# expect some: call resize std-a
# expect 1: call resize spot-b
