version: 1
description: An overdue order is not withdrawn at a limit while some of its pods could go nowhere else.
duration: 20m
flags: [--max-nodes-total=5]
groups:
  - {name: cpu, min: 1, max: 2, cpu: 4, memory: 16Gi, price: 0.17, boot: 45s}
  - {name: cheap, cpu: 8, memory: 64Gi, price: 0.3, stock: 0, soldOut: silent}
  - {name: dear, cpu: 8, memory: 32Gi, price: 0.4}
workloads:
  - {name: web, cpu: 3, replicas: 2}
  - {name: train, replicas: 0, cpu: 6}
  - {name: cache, replicas: 0, cpu: 1, memory: 50Gi}
events:
  - {at: 5m, workload: train, replicas: 3}
  - {at: 5m1s, workload: cache, replicas: 1}
  - {at: 12m, group: cheap, set: {stock: unlimited}}

# expect 1: call resize cheap
# expect 1 at 15m: totals pending 0
