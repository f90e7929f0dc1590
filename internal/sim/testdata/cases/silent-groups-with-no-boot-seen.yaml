version: 1
description: Once two groups have made no machine, a dearer one is probed with the rest, though no boot has been seen.
duration: 15m
groups:
  - &spot {name: spot-1, cpu: 4, memory: 16Gi, price: 0.05, stock: 0, soldOut: silent}
  - {<<: *spot, name: spot-2, price: 0.055}
  - {<<: *spot, name: spot-3, price: 0.06}
  - {<<: *spot, name: spot-4, price: 0.065}
  - {name: on-demand, cpu: 4, memory: 16Gi, price: 0.17}
workloads:
  - {name: web, cpu: 1, replicas: 3}

# expect 1 by 11m: call resize on-demand from 0 to 1
# expect 1 at 13m: totals pending 0
