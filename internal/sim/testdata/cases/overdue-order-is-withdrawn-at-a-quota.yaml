version: 1
description: Of two silent groups, only the one that holds the quota in question gives up its order.
duration: 20m
flags: [--capacity-quotas-enabled]
groups:
  - {name: cpu, min: 1, max: 2, cpu: 4, memory: 16Gi, price: 0.17, boot: 45s}
  - {name: memory, cpu: 4, memory: 128Gi, price: 0.5, stock: 0, soldOut: silent}
  - &large {name: cheap, cpu: 8, memory: 32Gi, price: 0.3, stock: 0, soldOut: silent, labels: {team: ml}}
  - {<<: *large, name: dear, price: 0.4, stock: unlimited}
objects:
  - {kind: CapacityQuota, metadata: {name: ml}, spec: {selector: {matchLabels: {team: ml}}, limits: {resources: {nodes: 3}}}}
workloads:
  - {name: web, cpu: 3, replicas: 2}
  - {name: train, replicas: 0, cpu: 6}
  - {name: cache, replicas: 0, cpu: 1, memory: 100Gi}
events:
  - {at: 5m, workload: train, replicas: 3}
  - {at: 5m, workload: cache, replicas: 1}

# expect 1 by 9m: call resize cheap from 3 to 0
# expect 0 by 19m: call resize memory from 1 to 0
# expect 1 at 10m: totals pending 1
