version: 1
description: Which node can go under the policy must not turn on which has the soft taint, or they take turns for ever.
duration: 1h
flags: [--scale-down-utilization-threshold=0.8]
groups:
  - {name: a, size: 2, min: 1, cpu: 4, memory: 16Gi, price: 0.16}
  - {name: b, size: 1, cpu: 8, memory: 16Gi, price: 0.32}
workloads:
  - {name: web, replicas: 2, cpu: 1500m, nodes: [b-1, b-1], budget: {maxUnavailable: 1}}
  - {name: db, kind: StatefulSet, replicas: 2, cpu: 1500m, nodes: [b-1, a-1, a-2]}
  - {name: small, cpu: 200m, nodes: [b-1]}
  - {name: logs, kind: DaemonSet, cpu: 100m}
events:
  - {at: 1m, workload: db, replicas: 3}
policy: |
  apiVersion: descheduler/v1alpha1
  kind: DeschedulerPolicy
  strategies:
    LowNodeUtilization:
      enabled: true
      params: {nodeResourceUtilizationThresholds: {thresholds: {cpu: 31}, targetThresholds: {cpu: 59}}}

# expect 0 from 30m: call
