version: 1
description: While demand falls, nodes go, but none is replaced for a close saving. That is made once demand holds still.
duration: 6h
flags: [--consolidate]
groups:
  - {name: old, size: 20, max: 20, cpu: 16, memory: 64Gi, price: 0.70}
  - {name: new, max: 20, cpu: 16, memory: 64Gi, price: 0.70}
workloads:
  - {name: web, cpu: 4, memory: 4Gi, traffic: {0m: 80, 3h: 24}}
events:
  - {at: 1h, group: new, set: {price: 0.58}}

# expect some by 3h: call remove old
# expect 0 by 3h: call resize new
# expect some from 3h: call resize new
