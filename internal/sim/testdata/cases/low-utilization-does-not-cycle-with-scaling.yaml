version: 1
description: >-
  The cluster shrinks past the policy's target. A later pod gets a new node, on to which the policy spreads. That makes
  room for the pod, so the node goes again, and then all is at rest.
duration: 3h
groups:
  - {name: a, size: 6, cpu: 8, memory: 32Gi}
workloads:
  - {name: web, replicas: 14, cpu: 1}
  - {name: late, replicas: 0, cpu: 1500m}
events:
  - {at: 40m, workload: late, replicas: 1}
policy: |
  apiVersion: descheduler/v1alpha2
  kind: DeschedulerPolicy
  profiles:
    - name: even
      pluginConfig:
        - {name: LowNodeUtilization, args: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}}}
      plugins: {balance: {enabled: [LowNodeUtilization]}}

# expect 4 by 30m: record remove done
# expect 1: call resize
# expect some from 40m by 50m: record evict done .*LowNodeUtilization
# expect 0 from 60m: call
