# A batch leaves services thinly spread. RemoveDuplicates is no reason to keep its nodes.
version: 1
groups:
  - {name: a, zone: a, size: 4, cpu: 16, memory: 64Gi, price: 0.8}
  - {name: b, zone: b, size: 4, cpu: 16, memory: 64Gi, price: 0.8}
  - {name: c, zone: c, size: 4, cpu: 16, memory: 64Gi, price: 0.8}
workloads:
  - {name: batch, kind: Job, replicas: 12, runs: 20m, cpu: 9, memory: 8Gi}
  - {name: web, cpu: 500m, memory: 1Gi, replicas: 12, spread: zone}
  - {name: api, cpu: 500m, memory: 1Gi, replicas: 12}
  - {name: queue, cpu: 250m, memory: 1Gi, replicas: 6, spread: zone}
  - {name: cache, cpu: 1, memory: 4Gi, replicas: 6}
policy: |
  apiVersion: descheduler/v1alpha2
  kind: DeschedulerPolicy
  profiles:
    - name: default
      pluginConfig: [{name: RemoveDuplicates}]
      plugins: {balance: {enabled: [RemoveDuplicates]}}
