version: 1
description: One large step among small ones is no steady growth.
duration: 30m
groups:
  - {name: small, max: 200, cpu: 2, memory: 8Gi, price: 0.08}
  - {name: large, max: 200, cpu: 16, memory: 64Gi, price: 0.64}
workloads:
  - {name: agent, kind: DaemonSet, cpu: 800m, memory: 512Mi}
  - {name: web, cpu: 600m, memory: 1Gi, replicas: 2}
events:
  - {at: 5m, workload: web, replicas: 4}
  - {at: 10m, workload: web, replicas: 104}
  - {at: 15m, workload: web, replicas: 105}
  - {at: 20m, workload: web, replicas: 107}

# expect 2 from 15m: call resize small
# expect 0 from 15m: call resize large
