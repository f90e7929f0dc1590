version: 1
description: The cheapest nodes for the burst would take every slot, and leave none for the pods that are left over.
duration: 10m
flags: [--max-nodes-total=16]
groups:
  - {name: small, max: 40, cpu: 4, memory: 16Gi, price: 0.17}
  - {name: large, max: 40, cpu: 16, memory: 64Gi, price: 0.8}
workloads:
  - {name: api, cpu: 1500m, memory: 2Gi, replicas: 20}
  - {name: web, cpu: 500m, memory: 1Gi, replicas: 45}
  - {name: cache, cpu: 250m, memory: 2Gi, replicas: 20}

# expect 0: call resize small
# expect 1 at 10m: totals pending 0
