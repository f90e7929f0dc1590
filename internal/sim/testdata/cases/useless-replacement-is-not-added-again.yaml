version: 1
description: The new node comes with a taint. One is added, and not one after the other up to the maximum.
duration: 50m
groups:
  - {name: workers, size: 1, cpu: 4, memory: 16Gi}
workloads:
  - {name: web, cpu: 3}
events:
  - {at: 0s, group: workers, set: {joins: {taints: ["broken:NoSchedule"]}}}
  - {at: 1m, node: workers-1, replace: true}

# expect 1: call resize
# expect 0: call evict
# expect 1: call remove workers-2
# expect 1 at 50m: node workers-1 keep .*NewNodeFailed
