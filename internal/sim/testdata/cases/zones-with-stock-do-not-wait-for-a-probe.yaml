version: 1
description: The first stage of a spread scale-up takes a moment, and not a boot.
duration: 10m
groups:
  - &zone {name: east, zone: east, min: 1, max: 40, cpu: 4, memory: 16Gi, price: 0.17}
  - {<<: *zone, name: west, zone: west}
  - {<<: *zone, name: north, zone: north}
workloads:
  - {name: web, cpu: 1, spread: zone, replicas: 9}
events:
  - {at: 5m, workload: web, replicas: 72}

# expect 3 by 5m3s: call resize .* to 6
# expect 1 at 6m10s: totals pending 0
