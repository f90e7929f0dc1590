version: 1
description: A pending pod gets the room on a closed node, and no node is added.
duration: 1h
groups:
  - {name: workers, size: 2, cpu: 4, memory: 16Gi}
workloads:
  - {name: base, cpu: 2500m, nodes: [workers-1]}
  - {name: web, cpu: 2, nodes: [workers-2]}
  - {name: train, kind: Job, runs: 10h, cpu: 1, nodes: [workers-2]}
events:
  - {at: 30m, workload: web, replicas: 0}
  - {at: 50m, workload: web, replicas: 1}

# expect 1 by 50m: record close done
# expect 1 from 50m by 50m5s: record reopen done workers workers-2 NeededByPendingPod
# expect 1 from 50m by 50m5s: pod default/web-2 bound to workers-2
# expect 0: call (resize|evict)
# expect 1 at 1h: node workers-2 keep \[\]
