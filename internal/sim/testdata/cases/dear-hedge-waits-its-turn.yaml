version: 1
description: A group that costs sixteen times as much is tried for a silent one, but later than a like one would be.
duration: 30m
groups:
  - {name: cpu, min: 1, cpu: 4, memory: 16Gi, price: 0.17, boot: 45s}
  - &gpu {name: cheap, cpu: 8, memory: 32Gi, price: 0.6, boot: 9m, resources: {nvidia.com/gpu: 1}, stock: 0, soldOut: hang}
  - {<<: *gpu, name: dear, price: 9.6, boot: 5m, stock: unlimited}
workloads:
  - {name: web, cpu: 1, replicas: 6}
  - {name: train, replicas: 0, cpu: 4, resources: {nvidia.com/gpu: 1}}
events:
  - {at: 5m, workload: train, replicas: 4}

# expect 4 at 10m: pod .* fits MachinesOverdue: .* dear costs more, at 9.60 an hour, and is not tried before
# expect 1 from 14m by 20m: call resize dear from 0 to 1
# expect 1 from 14m by 20m: call resize dear from 1 to 4
# expect 1 at 26m: totals pending 0
