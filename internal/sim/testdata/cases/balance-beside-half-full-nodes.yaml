version: 1
description: Nodes at 80, 25, 25 and 0%. Three moves bring all within 50%, wherever the scheduler puts them.
duration: 20m
flags: [--scale-down-enabled=false]
groups:
  - {name: a, size: 4, max: 4, cpu: 4, memory: 16Gi}
workloads:
  - {name: web, replicas: 8, cpu: 400m, nodes: [a-1, a-1, a-1, a-1, a-1, a-1, a-1, a-1]}
  - {name: api, replicas: 2, cpu: 1, nodes: [a-2, a-3]}
policy: |
  apiVersion: descheduler/v1alpha2
  kind: DeschedulerPolicy
  profiles:
    - name: even
      pluginConfig:
        - name: LowNodeUtilization
          args: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}}
      plugins: {balance: {enabled: [LowNodeUtilization]}}

# expect 3: call evict
# expect 1 at 20m: totals pending 0 evictions 3$
# expect 0 at 20m: violation
# expect 0: record .*(LandedBadly|Unschedulable)
# expect 0 from 10m: call
