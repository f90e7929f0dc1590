version: 1
description: Pods fall back to dear nodes while the cheap group is sold out, and stock returns.
duration: 4h
flags: [--consolidate]
groups:
  - {name: spot, cpu: 4, memory: 16Gi, price: 0.1, stock: 0}
  - {name: standard, cpu: 4, memory: 16Gi, price: 0.3}
workloads:
  - {name: web, replicas: 12, cpu: 1, budget: {maxUnavailable: 1}}
events:
  - {at: 1h, group: spot, set: {stock: 10}}

# expect 1 at 59m: group standard target 3 nodes 3
# expect 0 by 1h: call evict
# expect 12: call evict
# expect 1 at 2h: group spot target 3 nodes 3
# expect 1 at 2h: group standard target 0 nodes 0
# expect 0 from 2h: call (resize|evict|remove|update)
