version: 1
description: On a notice another group grows at once. The emptied node is deleted, so that its own group makes no second.
duration: 30m
groups:
  - {name: spot, size: 2, cpu: 4, memory: 16Gi, price: 0.05, spot: true}
  - {name: steady, cpu: 4, memory: 16Gi, price: 0.2, boot: 45s}
workloads:
  - {name: web, replicas: 2, cpu: 1500m, nodes: [spot-1, spot-2], onePerNode: true}
  - {name: db, kind: StatefulSet, replicas: 2, cpu: 1500m, nodes: [spot-1, spot-2]}
events:
  - {at: 1m3s, node: spot-1, interrupt: 2m}

# expect 1 from 1m3s by 1m4s: call resize steady from 0 to 1
# expect 1: call resize
# expect 1 at 1m30s: node spot-1 keep .*Interrupted
# expect 0: call evict
# expect 1 by 3m: call remove spot-1
# expect 0: node spot-3 registers
# expect 0: pod .* unschedulable
