version: 1
description: With one node to spare under the limit, each node is replaced in turn, even after a deletion that is slow.
duration: 6h
flags: [--consolidate, --max-nodes-total=21]
groups:
  - {name: dear, size: 20, max: 40, cpu: 8, memory: 32Gi, price: 0.8}
  - {name: cheap, max: 40, cpu: 8, memory: 32Gi, price: 0.2}
workloads:
  - {name: web, cpu: 1, memory: 256Mi, replicas: 160}

# expect some: record remove warned dear .*DeletionStuck
# expect 20: record remove done dear
