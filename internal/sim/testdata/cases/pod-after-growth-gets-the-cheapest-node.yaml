version: 1
description: Growth that has ended is no reason for a large node.
duration: 8h
groups:
  - {name: small, max: 200, cpu: 2, memory: 8Gi, price: 0.08}
  - {name: large, max: 200, cpu: 16, memory: 64Gi, price: 0.64}
workloads:
  - {name: agent, kind: DaemonSet, cpu: 800m, memory: 512Mi}
  - {name: web, cpu: 600m, memory: 1Gi, traffic: {0m: 1, 2h: 58}}
  - {name: late, cpu: 1, replicas: 0}
events:
  - {at: 7h, workload: late, replicas: 2}

# expect some by 2h: call resize large
# expect some from 7h: call resize small
# expect 0 from 2h: call resize large
