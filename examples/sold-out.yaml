# bellows simulate examples/sold-out.yaml
version: 1
name: Sold out, loudly and silently
description: >-
  The preferred group has two machines left, and the next takes the order and never
  delivers. Bellows reaches the third without waiting for the provision time-out.
duration: 30m
flags: [--expander=priority]

groups:
  - &spot {name: spot-a, priority: 30, cpu: 8, memory: 32Gi, price: 0.11, stock: 2}
  - {<<: *spot, name: spot-b, priority: 20, size: 1, stock: 1, soldOut: silent}
  - {name: on-demand, priority: 10, cpu: 8, memory: 32Gi, price: 0.34}

workloads:
  - {name: render, replicas: 2, cpu: 4, memory: 8Gi}

events:
  - {at: 2m, workload: render, replicas: 12, note: Ten more pods arrive.}
