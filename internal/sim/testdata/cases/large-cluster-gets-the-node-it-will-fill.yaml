version: 1
description: The first scale-up gets the cheapest node. From the second on, a large cluster is expected to fill a larger one.
duration: 30m
groups:
  - {name: small, max: 200, cpu: 4, memory: 16Gi, price: 0.27}
  - {name: large, size: 10, max: 200, cpu: 16, memory: 64Gi, price: 0.70}
workloads:
  - {name: web, cpu: 4, memory: 4Gi, replicas: 40}
events:
  - {at: 5m, workload: web, replicas: 41}
  - {at: 15m, workload: web, replicas: 42}

# expect 1: call resize small
# expect 0 by 15m: call resize large
# expect 1 from 15m: call resize large
