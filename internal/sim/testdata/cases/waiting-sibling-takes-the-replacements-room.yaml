version: 1
description: Zone a is full, so pods of web wait. One of those takes the room of each that is evicted in zone b.
duration: 1h
groups:
  - {name: a, zone: a, min: 1, max: 1, cpu: 4, memory: 16Gi}
  - {name: b, zone: b, size: 2, cpu: 16, memory: 64Gi}
workloads:
  - {name: web, replicas: 12, cpu: 1, spread: zone, nodes: [a-1, a-1, a-1, a-1, b-1, b-1, b-1, b-2, b-2]}
  - {name: api, replicas: 4, cpu: 100m, nodes: [b-1, b-1, b-2, b-2], budget: {maxUnavailable: 1}}

# expect 0: record remove failed
# expect 1 by 15m: call remove b-
# expect 1 at 1h: totals pending 3 evictions [45]$
