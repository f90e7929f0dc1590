version: 1
description: A job that has run for 40 minutes gets 40 more, across a restart, and is then evicted.
duration: 2h
groups:
  - {name: workers, size: 2, cpu: 4, memory: 16Gi}
workloads:
  - {name: base, cpu: 2500m, nodes: [workers-1]}
  - {name: web, cpu: 2, nodes: [workers-2]}
  - {name: train, kind: Job, runs: 10h, cpu: 1, nodes: [workers-2]}
events:
  - {at: 30m, workload: web, replicas: 0}
  - {at: 1h, restart: 20s}

# expect 1: record close
# expect 0 by 80m: call evict
# expect 1 from 80m by 82m: call evict
# expect 1: call remove workers-2
