version: 1
description: The machines of the cheapest group hang, and hold the last slots. Once they are gone, the next group is used.
duration: 6h
flags: [--consolidate, --max-nodes-total=18]
groups:
  - {name: dear, size: 16, max: 100, cpu: 4, memory: 16Gi, price: 0.4}
  - {name: cheap, max: 100, cpu: 8, memory: 32Gi, price: 0.3, stock: 0, soldOut: hang}
  - {name: next, max: 100, cpu: 8, memory: 32Gi, price: 0.45}
workloads:
  - {name: web, cpu: 1, memory: 256Mi, replicas: 64}

# expect 16: record remove done dear
