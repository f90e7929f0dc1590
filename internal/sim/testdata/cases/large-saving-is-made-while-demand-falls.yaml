version: 1
description: A replacement that is far cheaper is made although demand is falling.
duration: 2h
flags: [--consolidate]
groups:
  - {name: old, size: 20, max: 20, cpu: 16, memory: 64Gi, price: 0.70}
  - {name: new, max: 20, cpu: 16, memory: 64Gi, price: 0.70}
workloads:
  - {name: web, cpu: 4, memory: 4Gi, traffic: {0m: 80, 3h: 24}}
events:
  - {at: 1h, group: new, set: {price: 0.30}}

# expect some from 1h: call resize new
