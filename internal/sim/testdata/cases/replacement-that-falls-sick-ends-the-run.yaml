version: 1
description: The node that replaces a sick one falls sick too, and is not replaced in its turn for an hour.
duration: 100m
flags: [--repair-nodes]
groups:
  - {name: workers, min: 2, cpu: 4, memory: 16Gi}
workloads:
  - {name: web, replicas: 2, cpu: 3}
events:
  - {at: 1m, node: workers-1, condition: KernelDeadlock=True}
  - {at: 20m, node: workers-3, condition: KernelDeadlock=True}

# expect 0 by 11m: call
# expect 1 from 11m by 14m: call remove workers-1
# expect 1 by 82m: call resize
# expect 1 at 60m: node workers-3 keep .*NewNodeFailed
# expect 1 from 82m: call remove workers-3
