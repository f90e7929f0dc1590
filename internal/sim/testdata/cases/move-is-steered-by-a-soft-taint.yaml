version: 1
description: The replacement would come back, so its node is tainted until it is scheduled.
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
# expect 1 at 10s: node a-1 .*moving-pod
# expect 0 at 1m: node .*moving-pod
