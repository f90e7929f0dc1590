version: 1
description: The cheaper group refuses eight nodes and has seven. It is asked for fewer until it has given those.
duration: 3h
flags: [--consolidate]
groups:
  - {name: spot, max: 40, cpu: 8, memory: 32Gi, price: 0.1, stock: 7, soldOut: refuse}
  - {name: dear, size: 8, max: 40, cpu: 8, memory: 32Gi, price: 0.4}
workloads:
  - {name: web, cpu: 1, memory: 256Mi, replicas: 64}

# expect 7: record remove done dear
# expect 0: call remove spot
