version: 1
description: One small node is at 75% of its CPU, one at 75% of its memory, and a large one is empty.
duration: 20m
flags: [--scale-down-enabled=false]
groups:
  - {name: a, size: 2, max: 2, cpu: 4, memory: 16Gi}
  - {name: b, size: 1, max: 1, cpu: 16, memory: 64Gi}
workloads:
  - {name: web, replicas: 6, cpu: 500m, memory: 256Mi, nodes: [a-1, a-1, a-1, a-1, a-1, a-1]}
  - {name: cache, replicas: 4, cpu: 100m, memory: 3Gi, nodes: [a-2, a-2, a-2, a-2]}
policy: |
  apiVersion: descheduler/v1alpha2
  kind: DeschedulerPolicy
  profiles:
    - name: even
      pluginConfig:
        - name: LowNodeUtilization
          args: {thresholds: {cpu: 20, memory: 20}, targetThresholds: {cpu: 50, memory: 50}}
      plugins: {balance: {enabled: [LowNodeUtilization]}}

# expect 4: call evict
# expect 1 at 20m: totals pending 0 evictions 4$
# expect 0 at 20m: violation
# expect 0: record .*(LandedBadly|Unschedulable)
# expect 0 from 10m: call
