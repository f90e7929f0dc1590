version: 1
description: The pods of a node that stops answering get a new one, and the old one goes.
duration: 45m
groups:
  - {name: workers, size: 2, cpu: 4, memory: 16Gi}
workloads:
  - {name: web, replicas: 2, cpu: 3}
events:
  - {at: 1m, node: workers-1, ready: false}

# expect 1: call resize
# expect 1 from 6m by 6m10s: call resize workers from 2 to 3
# expect 1: call remove
# expect 1 from 21m: call remove workers-1
# expect 1 at 45m: totals pending 0
