version: 1
description: The scheduler would put a pod that tolerates every taint back on its node, so no drain begins.
duration: 30m
groups:
  - {name: a, size: 2, cpu: 4, memory: 16Gi}
workloads:
  - {name: web, cpu: 2500m, nodes: [a-2]}
  - {name: agent, cpu: 500m, tolerates: ['*'], nodes: [a-1]}

# expect 0: call evict
# expect 1 at 25m: node a-1 keep .*the scheduler would put it back
