version: 1
description: The cheaper group has too few machines to free the dear node, so those that come are removed unused.
duration: 6h
flags: [--consolidate]
groups:
  - {name: dear, size: 1, cpu: 16, memory: 64Gi, price: 1.6}
  - {name: cheap, stock: 2, cpu: 4, memory: 16Gi, price: 0.1}
workloads:
  - {name: web, replicas: 14, cpu: 1}
events:
  - {at: 3h, restart: 5s}

# expect 0: call evict
# expect 1 from 2h by 3h: call resize cheap
# expect 0 from 3h: call resize
