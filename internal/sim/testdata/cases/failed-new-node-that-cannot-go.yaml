version: 1
description: A new node on which no pod starts may not be removed. No further pod is sent there, however long it stays.
duration: 6h
flags: [--consolidate]
groups:
  - name: cheap
    cpu: 8
    memory: 32Gi
    price: 0.1
    joins: {podsFail: true, annotations: {cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"}}
  - {name: b, size: 2, cpu: 8, memory: 32Gi, price: 0.34}
workloads:
  - {name: web, cpu: 1, replicas: 14}

# expect 1: call evict
# expect 2 at 5h: node b-. keep .*NewNodeFailed: .* could be scheduled on the new node
