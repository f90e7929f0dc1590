version: 1
description: Broken nodes that belong to no group stop neither growth nor the unneeded timers.
duration: 15m
flags: [--scale-down-delay-after-add=0s]
groups:
  - {name: workers, size: 4, cpu: 4, memory: 16Gi}
  - {name: idle, size: 1, cpu: 1, memory: 2Gi}
  - {name: edge, managed: false, size: 6, cpu: 1, memory: 2Gi}
workloads:
  - {name: web, replicas: 4, cpu: 4}
events:
  - {at: 2m, node: edge-1, ready: false}
  - {at: 2m, node: edge-2, ready: false}
  - {at: 2m, node: edge-3, ready: false}
  - {at: 2m, node: edge-4, ready: false}
  - {at: 2m, node: edge-5, ready: false}
  - {at: 5m, workload: web, replicas: 5}

# expect 1: call resize
# expect 1 from 5m by 5m10s: call resize workers from 4 to 5
# expect 1: call remove
# expect 1 from 10m by 10m30s: call remove idle-1
# expect 0: call update edge
