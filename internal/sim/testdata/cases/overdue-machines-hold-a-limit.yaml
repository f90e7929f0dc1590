version: 1
description: Overdue machines may still come, so no hedge passes a limit, and the pods are told why they wait.
duration: 30m
flags: [--max-nodes-total=5]
groups:
  - {name: cpu, min: 1, max: 2, cpu: 4, memory: 16Gi, price: 0.17, boot: 45s}
  - &large {name: cheap, cpu: 8, memory: 32Gi, price: 0.3, stock: 0, soldOut: hang}
  - {<<: *large, name: dear, price: 0.4, stock: unlimited}
workloads:
  - {name: web, cpu: 3, replicas: 2}
  - {name: train, replicas: 0, cpu: 6}
events:
  - {at: 5m, workload: train, replicas: 3}

# expect 3 at 15m: pod .* fits MachinesOverdue: .* dear is not tried, since overdue machines count against --max-nodes-total
# expect 0 by 19m: call resize dear
# expect 1 at 25m: totals pending 0
