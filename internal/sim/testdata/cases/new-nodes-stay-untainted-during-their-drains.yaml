version: 1
description: Bin-packing could do without some of the new nodes. The drains were simulated with all, so none is unneeded yet.
duration: 40m
flags: [--consolidate]
groups:
  - {name: dear, size: 2, cpu: 48, memory: 192Gi, price: 4}
  - {name: cheap, max: 40, cpu: 4, memory: 16Gi, price: 0.15}
workloads:
  - {name: api, cpu: 1500m, memory: 1Gi, replicas: 12, startup: 1m, budget: {maxUnavailable: 1}}
  - {name: cache, cpu: 500m, memory: 9Gi, replicas: 10, startup: 1m, budget: {maxUnavailable: 1}}
  - {name: web, cpu: 2500m, memory: 2Gi, replicas: 12, startup: 1m, budget: {maxUnavailable: 1}}

# expect some at 13m: node dear-.* remove
# expect 0 at 13m: node cheap-.* keep .*unneeded
# expect 1: call remove dear
# expect 0: record cancel-scale-down
