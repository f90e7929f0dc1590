version: 1
description: A machine that never comes is kept for its group's minimum, and may yet come. So no other group may take its slot.
duration: 1h
flags: [--max-nodes-total=3]
groups:
  - {name: a, size: 3, min: 3, max: 100, cpu: 4, memory: 16Gi, price: 0.2, stock: 3, soldOut: silent}
  - {name: b, max: 100, cpu: 4, memory: 16Gi, price: 0.3}
workloads:
  - {name: web, cpu: 1, memory: 256Mi, replicas: 12}
events:
  - {at: 20m, group: a, set: {stock: 0}}
  - {at: 30m, node: a-1, interrupt: 2m}

# expect 0: call resize b
# expect some at 1h: pod .*never got and keeps for its minimum.*or lower the minimum of a
