version: 1
description: A closed node has long been unneeded, so two minutes of NotReady must not end its job's wait.
duration: 90m
groups:
  - {name: workers, size: 2, cpu: 4, memory: 16Gi}
workloads:
  - {name: base, cpu: 2500m, nodes: [workers-1]}
  - {name: web, cpu: 2, nodes: [workers-2]}
  - {name: train, kind: Job, runs: 70m, cpu: 1, nodes: [workers-2]}
events:
  - {at: 30m, workload: web, replicas: 0}
  - {at: 55m, node: workers-2, ready: false}
  - {at: 57m, node: workers-2, ready: true}

# expect 1: record close
# expect 0: call evict
# expect 1 from 70m by 75m: call remove workers-2
