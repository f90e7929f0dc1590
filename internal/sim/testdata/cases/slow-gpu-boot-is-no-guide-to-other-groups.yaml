version: 1
description: A silent group that has never booted a node is timed by groups like it, and not by a slow one with GPUs.
duration: 10m
groups:
  - {name: gpu, min: 1, max: 1, cpu: 1, memory: 32Gi, boot: 14m, resources: {nvidia.com/gpu: 1}}
  - {name: spot, cpu: 4, memory: 16Gi, price: 0.05, stock: 0, soldOut: hang}
  - {name: on-demand, min: 1, cpu: 4, memory: 16Gi, price: 0.17}
workloads:
  - {name: web, cpu: 3, replicas: 3}

# expect 1 by 10s: call resize spot from 0 to 2
# expect 1 at 4m: totals pending 0
