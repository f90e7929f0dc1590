version: 1
description: A smaller node would hold the pods, but against a preference that the policy enforces, so none is added.
duration: 1h
flags: [--consolidate]
groups:
  - {name: large, size: 1, cpu: 16, memory: 64Gi, price: 0.8, labels: {disk: fast}}
  - {name: small, max: 1, cpu: 4, memory: 16Gi, price: 0.2}
workloads:
  - name: web
    replicas: 3
    cpu: 1
    spec:
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 50, preference: {matchExpressions: [{key: disk, operator: In, values: [fast]}]}}
policy: |
  apiVersion: descheduler/v1alpha2
  kind: DeschedulerPolicy
  profiles:
    - name: liked
      pluginConfig:
        - name: RemovePodsViolatingNodeAffinity
          args: {nodeAffinityType: [preferredDuringSchedulingIgnoredDuringExecution]}
      plugins: {deschedule: {enabled: [RemovePodsViolatingNodeAffinity]}}

# expect 0: call (evict|resize|remove)
