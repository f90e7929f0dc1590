version: 1
description: Overdue machines that are not even listed are withdrawn, so that another group can grow within the limit.
duration: 30m
flags: [--max-nodes-total=5]
groups:
  - {name: cpu, min: 1, max: 2, cpu: 4, memory: 16Gi, price: 0.17, boot: 45s}
  - &large {name: cheap, cpu: 8, memory: 32Gi, price: 0.3, stock: 0, soldOut: silent}
  - {<<: *large, name: dear, price: 0.4, stock: unlimited}
workloads:
  - {name: web, cpu: 3, replicas: 2}
  - {name: train, replicas: 0, cpu: 6}
events:
  - {at: 5m, workload: train, replicas: 3}

# expect in order: call resize cheap from 0 to 3 -> call resize cheap from 3 to 0 -> call resize dear from 0 to 3
# expect 2: call resize cheap
# expect 1 at 9m: totals pending 0
