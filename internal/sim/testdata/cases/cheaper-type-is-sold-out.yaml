version: 1
description: A cheaper type would hold the pods, but every machine of it fails. Another type costs the same.
duration: 6h
flags: [--consolidate]
groups:
  - {name: dear, size: 2, cpu: 4, memory: 16Gi, price: 0.4}
  - {name: cheap, cpu: 4, memory: 16Gi, price: 0.1, stock: 0}
  - {name: same, cpu: 4, memory: 16Gi, price: 0.4}
workloads:
  - {name: web, replicas: 2, cpu: 4}

# expect 0: call evict
# expect 0: call resize (dear|same)
# expect 0: call remove dear
# expect 1 at 6h: group dear target 2 nodes 2
# expect 3 by 1h: call resize cheap
# expect 3 from 4h: call resize cheap
