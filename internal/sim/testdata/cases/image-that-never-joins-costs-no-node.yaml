version: 1
description: New machines never join, so no old node goes, and tries are ever further apart.
duration: 12h
flags: [--max-node-age=20h]
groups:
  - {name: workers, min: 3, cpu: 4, memory: 16Gi}
workloads:
  - {name: web, replicas: 3, cpu: 1}
events:
  - {at: 0s, group: workers, set: {boot: never}}

# expect 3: call resize
# expect 0: call evict
# expect 0: call remove workers-[1-3]$
