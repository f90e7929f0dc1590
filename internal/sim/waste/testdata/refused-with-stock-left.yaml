# The cloud refuses a request that it cannot meet in full, though it has three machines left.
version: 1
groups:
  - {name: std, min: 2, max: 30, cpu: 4, memory: 16Gi, price: 0.2, stock: 5, soldOut: refuse}
workloads:
  - {name: web, cpu: 1, memory: 2Gi, replicas: 8}
events:
  - {at: 10m, workload: web, replicas: 48}
