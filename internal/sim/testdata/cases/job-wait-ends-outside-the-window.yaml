version: 1
description: A wait that ends outside the window promises no drain before the window opens.
duration: 3h
flags: ["--disrupt-only-during=02:00-03:00"]
groups:
  - {name: workers, size: 2, cpu: 4, memory: 16Gi}
workloads:
  - {name: base, cpu: 2500m, nodes: [workers-1]}
  - {name: web, cpu: 2, nodes: [workers-2]}
  - {name: train, kind: Job, runs: 10h, cpu: 1, nodes: [workers-2]}
events:
  - {at: 30m, workload: web, replicas: 0}

# expect 1 at 1h: node workers-2 keep .*in the first disruption window after Mon 5 Jan 01:20
# expect 0 by 119m: call evict
# expect 1 from 2h by 2h5m: call remove workers-2
