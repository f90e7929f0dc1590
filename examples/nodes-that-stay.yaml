# bellows simulate examples/nodes-that-stay.yaml
# Then try --skip-nodes-with-local-storage=false.
version: 1
name: Nodes that stay
description: Five nodes are nearly idle, and only one of them can go.
duration: 30m

groups:
  - {name: workers, min: 1, size: 5, cpu: 8, memory: 32Gi, price: 0.34}

workloads:
  - {name: web, cpu: 500m, nodes: [workers-1]}
  - {name: db, kind: StatefulSet, cpu: 1, nodes: [workers-2], budget: {minAvailable: 1}}
  - {name: debug, kind: Pod, cpu: 100m, nodes: [workers-3]}
  - {name: export, cpu: 500m, nodes: [workers-4], safeToEvict: false}
  - name: cache
    cpu: 500m
    nodes: [workers-5]
    spec:
      volumes: [{name: scratch, emptyDir: {}}]
