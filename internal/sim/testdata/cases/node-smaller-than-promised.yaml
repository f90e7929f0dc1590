version: 1
description: What a node really offers is learned once, and outlasts the node and a restart.
duration: 45m
groups:
  - {name: small, cpu: 2, memory: 9Gi, price: 0.10, joins: {memory: 8739468Ki}}
  - {name: large, cpu: 4, memory: 16Gi, price: 0.20}
workloads:
  - {name: cache, memory: 8620Mi}
events:
  - {at: 30m, restart: 10s}
  - {at: 35m, workload: cache, replicas: 2}

# expect 1: call resize small
# expect 1 by 80s: call resize large from 0 to 1
# expect 1 at 29m: group small target 0 nodes 0
# expect 1 from 35m by 35m10s: call resize large from 1 to 2
# expect 2: call resize large
# expect 1 at 45m: totals pending 0
