version: 1
description: GPU nodes that boot far slower than any seen so far are waited for.
duration: 30m
groups:
  - {name: cpu, min: 1, cpu: 4, memory: 16Gi, price: 0.17, boot: 45s}
  - &gpu {name: cheap, cpu: 8, memory: 32Gi, price: 0.6, boot: 9m, resources: {nvidia.com/gpu: 1}}
  - {<<: *gpu, name: dear, price: 2.5, boot: 5m, stock: unlimited}
workloads:
  - {name: web, cpu: 1, replicas: 6}
  - {name: train, replicas: 0, cpu: 4, resources: {nvidia.com/gpu: 1}}
events:
  - {at: 5m, workload: train, replicas: 4}

# expect 1: call resize cheap from 0 to 4
# expect 0: call resize dear
# expect 1 at 16m: totals pending 0
