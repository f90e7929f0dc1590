version: 1
description: What was learned from a node is dropped when its group is redefined.
duration: 30m
groups:
  - {name: batch, size: 1, cpu: 4, memory: 16Gi, taints: ["dedicated=batch:NoSchedule"]}
workloads:
  - {name: web, replicas: 0, cpu: 1}
events:
  - {at: 20m, workload: web, replicas: 1}
  - {at: 25m, group: batch, set: {taints: []}}

# expect 1 at 24m: group batch target 0 nodes 0
# expect 1 at 24m: pod default/web-1 stuck .*dedicated
# expect 1: call resize
# expect 1 from 25m by 25m10s: call resize batch from 0 to 1
# expect 1: pod default/web-1 bound
