version: 1
description: A pod preempts as few pods of a lower priority as it must, and their replacements get the new node.
duration: 10m
groups:
  - {name: a, size: 1, cpu: 4, memory: 16Gi}
objects:
  - {kind: PriorityClass, metadata: {name: urgent}, value: 1000}
  - {kind: PriorityClass, metadata: {name: patient}, value: 2000, preemptionPolicy: Never}
  - {kind: PriorityClass, metadata: {name: usual}, value: 10, globalDefault: true}
workloads:
  - {name: web, replicas: 2, cpu: 1}
  - {name: batch, replicas: 2, cpu: 1, spec: {priority: 5}}
  - {name: api, replicas: 0, cpu: 1, spec: {priorityClassName: urgent}}
  - {name: report, replicas: 0, cpu: 3500m, spec: {priorityClassName: patient}}
events:
  - {at: 1m, workload: api, replicas: 1}
  - {at: 5m, workload: report, replicas: 1}

# expect 1: pod .* is preempted
# expect 1: pod default/batch-. is preempted by default/api-1
# expect 1 from 1m2s by 1m5s: pod default/api-1 bound to a-1
# expect 1: pod default/batch-3 bound to a-2
# expect 1: pod default/report-1 bound to a-3
# expect 2: call resize
