# A zone that spread pods wait for gives one node, refuses three, and has two more.
version: 1
groups:
  - &std {name: std-a, zone: a, size: 1, max: 100, cpu: 16, memory: 64Gi, price: 0.75, boot: 2m}
  - {<<: *std, name: std-b, zone: b, stock: 4, soldOut: refuse}
  - {<<: *std, name: std-c, zone: c}
workloads:
  - {name: web, cpu: 2, memory: 8Gi, replicas: 3, spread: zone}
events:
  - {at: 30m, workload: web, replicas: 390}
