version: 1
description: Machines that take twice the group's usual boot time stop counting, and one other group is tried.
duration: 20m
groups:
  - {name: spot, size: 1, cpu: 4, memory: 16Gi, price: 0.05, boot: 60s, stock: 1, soldOut: silent}
  - {name: on-demand, cpu: 4, memory: 16Gi, price: 0.17}
workloads:
  - {name: web, replicas: 3, cpu: 3}

# expect 1 by 10s: call resize spot from 1 to 3
# expect 1: call resize on-demand
# expect 1 from 2m by 2m10s: call resize on-demand from 0 to 2
# expect 1 at 4m: totals pending 0
# expect 1 at 16m: group spot target 1 nodes 1
