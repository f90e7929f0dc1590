version: 1
description: >
  The nodes are a day old at the start. workers-2 would expire at 03:44 and workers-1 at 04:53, but each runs a job.
  One goes when its job ends, and the other at its maximum age.
duration: 7h
flags: [--max-node-age=30h]
groups:
  - {name: workers, size: 2, cpu: 4, memory: 16Gi}
workloads:
  - {name: web, replicas: 2, cpu: 2500m, nodes: [workers-1, workers-2]}
  - {name: long, kind: Job, runs: 20h, cpu: 1, nodes: [workers-1]}
  - {name: short, kind: Job, runs: 5h, cpu: 1, nodes: [workers-2]}

# expect 0 by 299m: call
# expect 0: call evict .*short
# expect 1 from 5h by 5h10m: call remove workers-2
# expect 1 from 6h by 6h10m: call remove workers-1
