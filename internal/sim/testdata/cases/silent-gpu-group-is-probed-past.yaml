version: 1
description: GPU machines that are not even made are given up on once a dearer group has made one.
duration: 30m
groups:
  - {name: cpu, min: 1, cpu: 4, memory: 16Gi, price: 0.17, boot: 45s}
  - &gpu {name: cheap, cpu: 8, memory: 32Gi, price: 0.6, boot: 9m, resources: {nvidia.com/gpu: 1}, stock: 0, soldOut: silent}
  - {<<: *gpu, name: dear, price: 2.5, boot: 5m, stock: unlimited}
workloads:
  - {name: web, cpu: 1, replicas: 6}
  - {name: train, replicas: 0, cpu: 4, resources: {nvidia.com/gpu: 1}}
events:
  - {at: 5m, workload: train, replicas: 4}

# expect 1 from 8m by 10m: call resize dear from 0 to 1
# expect 1 from 8m by 10m: call resize dear from 1 to 4
# expect 1 at 15m: totals pending 0
