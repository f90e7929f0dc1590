# The probe of a zone gets its last machine. The other zones' nodes must not all follow on the strength of that.
version: 1
groups:
  - &std {name: std-a, zone: a, size: 1, max: 100, cpu: 4, memory: 16Gi, price: 0.2}
  - {<<: *std, name: std-b, zone: b}
  - {<<: *std, name: std-c, zone: c, stock: 2, soldOut: hang}
workloads:
  - {name: web, cpu: 1, memory: 2Gi, replicas: 9, spread: zone}
events:
  - {at: 30m, workload: web, replicas: 240}
