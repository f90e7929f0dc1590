version: 1
description: A pod preempts one that takes ten minutes to end. After a minute it gets a node of its own.
duration: 12m
groups:
  - {name: a, size: 1, cpu: 4, memory: 16Gi}
workloads:
  - {name: slow, kind: StatefulSet, cpu: 3, shutdown: 10m, spec: {terminationGracePeriodSeconds: 600}}
  - {name: urgent, cpu: 3, replicas: 0, spec: {priority: 1000}}
events:
  - {at: 1m, workload: urgent, replicas: 1}

# expect 0 by 1m55s: call resize
# expect 1 by 4m: pod default/urgent-1 bound to a-2
