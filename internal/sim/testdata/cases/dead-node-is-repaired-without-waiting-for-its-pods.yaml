version: 1
description: A silent node at its group's minimum is replaced, though its pods have hours to end or were never evicted.
duration: 30m
flags: [--repair-nodes]
groups:
  - {name: workers, min: 2, cpu: 4, memory: 16Gi, deletion: 30s}
workloads:
  - {name: db, kind: StatefulSet, cpu: 1, nodes: [workers-1], spec: {terminationGracePeriodSeconds: 7200}}
events:
  - {at: 1m, node: workers-1, ready: false}

# expect 1 from 11m: call resize workers from 2 to 3
# expect in order: node workers-3 is ready -> call remove workers-1 -> pod default/db-0 is gone
# expect 1 by 13m: call remove workers-1
# expect 0: call evict
# expect 1 at 30m: totals pending 0
