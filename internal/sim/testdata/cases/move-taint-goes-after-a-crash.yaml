version: 1
description: The next process takes off the taint of a move that it knows nothing of.
duration: 20m
flags: [--scale-down-enabled=false]
groups:
  - {name: a, zone: a, size: 1, max: 1, cpu: 4, memory: 16Gi}
  - {name: b, zone: b, size: 1, max: 1, cpu: 4, memory: 16Gi}
workloads:
  - name: web
    kind: StatefulSet
    replicas: 3
    cpu: 1
    shutdown: 20s
    nodes: [a-1, a-1, a-1]
    spec:
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference: {matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [a]}]}
events:
  - {at: 10s, restart: 1m}
policy: |
  apiVersion: descheduler/v1alpha2
  kind: DeschedulerPolicy
  profiles:
    - name: even
      pluginConfig:
        - name: LowNodeUtilization
          args: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}}
      plugins: {balance: {enabled: [LowNodeUtilization]}}

# expect 1: call evict
# expect 1 at 20m: totals pending 0 evictions 1$
# expect 0 at 20m: violation
# expect 0: record .*(LandedBadly|Unschedulable)
# expect 0 from 10m: call
# expect 1 at 9s: node a-1 .*moving-pod
# expect 0 at 90s: node .*moving-pod
