version: 1
description: Machines that are made and may only be slow are not doubled in a group that may be no faster.
duration: 20m
groups:
  - {name: system, min: 1, cpu: 4, memory: 16Gi, price: 0.17, boot: 45s}
  - &metal {name: metal-1, max: 20, cpu: 16, memory: 128Gi, price: 1, boot: 8m}
  - {<<: *metal, name: metal-2, price: 1.1}
  - {<<: *metal, name: metal-3, price: 1.2}
workloads:
  - {name: web, cpu: 1, replicas: 6}
  - {name: db, cpu: 8, memory: 100Gi, replicas: 0}
events:
  - {at: 5m, workload: db, replicas: 6}

# expect 1: call resize metal-[23]
# expect 1: call resize metal-2 from 0 to 1
# expect 1 at 15m: totals pending 0
