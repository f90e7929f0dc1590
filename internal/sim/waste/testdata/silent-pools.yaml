# Three cheap pools take orders and deliver nothing. The dear one has stock.
version: 1
groups:
  - {name: spot-a, size: 1, max: 30, cpu: 4, memory: 16Gi, price: 0.05, stock: 2, soldOut: silent}
  - {name: spot-b, max: 30, cpu: 4, memory: 16Gi, price: 0.06, stock: 0, soldOut: hang}
  - {name: spot-c, max: 30, cpu: 4, memory: 16Gi, price: 0.07, stock: 0, soldOut: silent}
  - {name: std, max: 30, cpu: 4, memory: 16Gi, price: 0.2}
workloads:
  - {name: web, cpu: 1, memory: 2Gi, replicas: 8}
events:
  - {at: 20m, workload: web, replicas: 40}
