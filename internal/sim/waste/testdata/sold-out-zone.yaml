# A service that spreads over zones grows, and one zone has no more machines. Nodes in the others would take no pod.
version: 1
groups:
  - {name: east, zone: east, min: 1, max: 40, cpu: 4, memory: 16Gi, price: 0.2}
  - {name: west, zone: west, min: 1, max: 40, cpu: 4, memory: 16Gi, price: 0.2}
  - {name: north, zone: north, min: 1, max: 40, cpu: 4, memory: 16Gi, price: 0.2, stock: 1}
workloads:
  - {name: shop, cpu: 1, memory: 2Gi, spread: zone, replicas: 9}
events:
  - {at: 15m, workload: shop, replicas: 90}
