version: 1
description: The cheaper group's machines are paid for, and do not become nodes in time.
duration: 5h
flags: [--consolidate]
groups:
  - {name: dear, size: 3, cpu: 4, memory: 16Gi, price: 0.3}
  - {name: cheap, boot: 10h, cpu: 16, memory: 64Gi, price: 0.5}
workloads:
  - {name: web, replicas: 12, cpu: 1}

# expect 0: call evict
# expect 2: call resize cheap from 0 to 1
