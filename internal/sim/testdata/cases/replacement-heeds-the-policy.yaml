version: 1
description: A smaller node would hold the pods, but above the policy's target, so the drain would be refused.
duration: 1h
flags: [--consolidate]
groups:
  - {name: large, size: 1, cpu: 16, memory: 64Gi, price: 0.8}
  - {name: small, max: 1, cpu: 4, memory: 16Gi, price: 0.2}
workloads:
  - {name: web, replicas: 3, cpu: 1}
policy: |
  apiVersion: descheduler/v1alpha2
  kind: DeschedulerPolicy
  profiles:
    - name: even
      pluginConfig:
        - {name: LowNodeUtilization, args: {thresholds: {cpu: 10}, targetThresholds: {cpu: 50}}}
      plugins: {balance: {enabled: [LowNodeUtilization]}}

# expect 0: call (evict|resize|remove)
