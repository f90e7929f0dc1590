version: 1
description: No pod starts on the cheaper nodes. One pod finds that out and comes back, and each further try waits longer.
duration: 6h
flags: [--consolidate]
groups:
  - {name: cheap, cpu: 8, memory: 32Gi, price: 0.1, joins: {podsFail: true}}
  - {name: b, size: 3, cpu: 8, memory: 32Gi, price: 0.34}
workloads:
  - {name: web, cpu: 1, replicas: 22}
events:
  - {at: 20m, restart: 10s}

# expect 1 by 26m: call evict
# expect 0: call remove b
# expect 2: call resize cheap
# expect 4: call evict
# expect 6: record remove done cheap .*NewNodeFailed
