version: 1
description: A StatefulSet's pod takes nine minutes to end, and only then is its replacement made.
duration: 60m
groups:
  - {name: workers, size: 4, cpu: 8, memory: 32Gi}
workloads:
  - {name: base, cpu: 5, nodes: [workers-4]}
  - name: db
    kind: StatefulSet
    replicas: 3
    cpu: 500m
    startup: 4m
    shutdown: 9m
    spec: {terminationGracePeriodSeconds: 600}
    budget: {maxUnavailable: 1}
    nodes: [workers-1, workers-2, workers-3]

# expect 3: call evict
# expect 3 by 48m: call remove
# expect 0: .*EvictionTimedOut
