version: 1
description: >
  After a restart, two small nodes could take a large one's pods, but only if the spread pods went first.
  The check before a drain tries the largest first, and would refuse for ever.
duration: 2h
flags: [--consolidate, --consolidate-max-nodes=1]
groups:
  - {name: cheap, zone: c, min: 1, max: 7, size: 5, cpu: 16, memory: 64Gi, price: 0.419}
  - {name: medium, zone: b, max: 7, cpu: 8, memory: 32Gi, price: 0.405}
  - {name: small, zone: c, max: 20, cpu: 4, memory: 16Gi, price: 0.104}
  - {name: dear, zone: a, max: 7, size: 4, cpu: 16, memory: 64Gi, price: 0.965}
workloads:
  - {name: w0, replicas: 4, cpu: 250m, memory: 1Gi, onePerNode: true}
  - {name: w1, replicas: 8, cpu: 2, memory: 4Gi, budget: {maxUnavailable: 1}}
  - {name: w2, replicas: 16, cpu: 1, memory: 2Gi, budget: {maxUnavailable: 1}}
  - {name: w3, replicas: 30, cpu: 250m, memory: 256Mi}
  - {name: w4, replicas: 8, cpu: 2, memory: 8Gi, spread: zone}
  - {name: w5, replicas: 5, cpu: 3, memory: 6Gi, budget: {maxUnavailable: 1}}
events:
  - {at: 1h, restart: 5s}

# expect 0 at 2h: node \S+ (remove|keep .*NeededAsDestination)
