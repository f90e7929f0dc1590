version: 1
description: The only pod of a node fails on the cheaper one. Its node is kept for it, though it is empty and its PDB is content.
duration: 6h
flags: [--consolidate]
groups:
  - {name: cheap, cpu: 8, memory: 32Gi, price: 0.1, joins: {podsFail: true}}
  - {name: b, size: 3, cpu: 8, memory: 32Gi, price: 0.34}
workloads:
  - {name: web, cpu: 7, replicas: 3, budget: {maxUnavailable: 2}}

# expect 0: call remove b
# expect 2: call resize cheap
# expect 4: call evict
# expect 6: record remove done cheap .*NewNodeFailed
