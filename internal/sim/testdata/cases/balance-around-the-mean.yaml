version: 1
description: Nodes at 80, 80, 0 and 0%, with deviation thresholds of 10 points around the mean of 40%.
duration: 20m
flags: [--scale-down-enabled=false]
groups:
  - {name: a, size: 4, max: 4, cpu: 4, memory: 16Gi}
workloads:
  - {name: web, replicas: 16, cpu: 400m, startup: 5s, nodes: [a-1, a-1, a-1, a-1, a-1, a-1, a-1, a-1, a-2, a-2, a-2, a-2, a-2, a-2, a-2, a-2]}
policy: |
  apiVersion: descheduler/v1alpha2
  kind: DeschedulerPolicy
  profiles:
    - name: even
      pluginConfig:
        - name: LowNodeUtilization
          args: {useDeviationThresholds: true, thresholds: {cpu: 10}, targetThresholds: {cpu: 10}}
      plugins: {balance: {enabled: [LowNodeUtilization]}}

# expect 6: call evict
# expect 1 at 20m: totals pending 0 evictions 6$
# expect 0 at 20m: violation
# expect 0: record .*(LandedBadly|Unschedulable)
# expect 0 from 10m: call
