version: 1
description: A closed node that stays NotReady goes long before its job's wait would end.
duration: 5h
groups:
  - {name: workers, size: 2, cpu: 4, memory: 16Gi}
workloads:
  - {name: base, cpu: 2500m, nodes: [workers-1]}
  - {name: web, cpu: 2, nodes: [workers-2]}
  - {name: train, kind: Job, runs: 10h, cpu: 1, nodes: [workers-2]}
events:
  - {at: 3h, workload: web, replicas: 0}
  - {at: 4h, node: workers-2, ready: false}

# expect 1 by 4h: record close
# expect 1 from 4h by 4h30m: call remove workers-2
