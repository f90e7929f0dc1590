version: 1
description: A price falls while an empty node waits out its timer. The replacement is due 3 minutes after that node has gone.
duration: 1h
flags: [--consolidate]
groups:
  - {name: large, size: 2, cpu: 16, memory: 64Gi, price: 0.8}
  - {name: small, cpu: 2, memory: 8Gi, price: 0.9}
workloads:
  - {name: web, cpu: 1, nodes: [large-1]}
events:
  - {at: 3m, group: small, set: {price: 0.1}}

# expect 1 from 10m by 11m: call remove large-2
# expect 0 by 20m: call resize small
# expect 1 by 21m: call resize small from 0 to 1
# expect 1: call evict
# expect 1 at 1h: group large target 0
