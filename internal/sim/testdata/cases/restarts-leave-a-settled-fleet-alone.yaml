version: 1
description: A fresh search would find one more saving once the pods have moved, and would move them again.
duration: 3h
flags: [--consolidate, --consolidate-max-nodes=1]
groups:
  - {name: dear, min: 1, max: 20, size: 5, zone: a, cpu: 16, memory: 64Gi, price: 0.794}
  - {name: half, max: 7, size: 2, zone: c, cpu: 8, memory: 32Gi, price: 0.449}
  - {name: cheap, min: 1, max: 20, size: 6, zone: c, cpu: 16, memory: 64Gi, price: 0.544}
workloads:
  - {name: web, replicas: 30, cpu: 1500m, memory: 3Gi}
  - {name: db, replicas: 21, cpu: 3, memory: 3Gi, budget: {maxUnavailable: 1}}
events:
  - {at: 1h, every: 37m, restart: 5s}

# expect some by 1h: call remove
# expect 0 from 1h: call (evict|resize|remove)
