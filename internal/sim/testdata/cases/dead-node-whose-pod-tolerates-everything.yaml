version: 1
description: A node dies under a pod that tolerates every taint. It goes all the same.
duration: 1h
groups:
  - {name: a, size: 3, cpu: 4, memory: 16Gi}
workloads:
  - {name: web, replicas: 2, cpu: 2500m, nodes: [a-2, a-3]}
  - {name: agent, cpu: 500m, tolerates: ['*'], nodes: [a-1]}
events:
  - {at: 1m, node: a-1, ready: false}

# expect 1: call remove a-1
# expect 1: call evict
