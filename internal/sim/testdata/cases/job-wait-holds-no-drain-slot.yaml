version: 1
description: While one node waits for a job, another is drained, and new nodes are not expected to be closed too.
duration: 2h
flags: [--max-drain-parallelism=1, --max-scale-down-parallelism=1]
groups:
  - {name: main, min: 1, max: 1, cpu: 8, memory: 16Gi}
  - {name: batch, size: 1, cpu: 4, memory: 16Gi}
  - {name: other, size: 1, max: 1, cpu: 2, memory: 16Gi}
workloads:
  - {name: base, cpu: 6, nodes: [main-1]}
  - {name: train, kind: Job, runs: 10h, cpu: 1, nodes: [batch-1]}
  - {name: filler, cpu: 2500m, nodes: [batch-1]}
  - {name: web, cpu: 500m, nodes: [other-1]}
  - {name: cache, cpu: 1400m, nodes: [other-1]}
  - {name: big, cpu: 3500m, replicas: 0}
events:
  - {at: 50m, workload: filler, replicas: 0}
  - {at: 61m, workload: cache, replicas: 0}
  - {at: 80m, workload: big, replicas: 1}

# expect in order: record close done batch -> call remove other-1
# expect 1 from 80m by 83m: pod default/big-1 bound to batch-2
