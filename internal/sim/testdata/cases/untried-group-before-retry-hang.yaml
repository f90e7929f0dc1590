version: 1
description: Back-offs run out while other groups time out, yet no group is tried twice before the fallback.
duration: 30m
flags: [--expander=priority, --max-node-provision-time=5m, --initial-node-group-backoff-duration=5m]
groups:
  - &spot {name: spot-a, priority: 50, cpu: 4, memory: 16Gi, stock: 0, soldOut: hang}
  - {<<: *spot, name: spot-b}
  - {<<: *spot, name: spot-c}
  - {name: on-demand, priority: 40, cpu: 4, memory: 16Gi}
workloads:
  - {name: web, cpu: 3}

# expect 1: call resize spot-a from 0
# expect 1: call resize spot-b from 0
# expect 1: call resize spot-c from 0
# expect 1: call resize on-demand
# expect 1 by 15m10s: call resize on-demand from 0 to 1
# expect 3 at 15m10s: group spot-. target 0 
# expect 1: pod default/web-1 bound to on-demand-1
