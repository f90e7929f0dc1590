version: 1
description: A large node that is still filling is not replaced by small ones.
duration: 4h
flags: [--consolidate]
groups:
  - {name: small, max: 200, cpu: 2, memory: 8Gi, price: 0.08}
  - {name: large, max: 200, cpu: 16, memory: 64Gi, price: 0.64}
workloads:
  - {name: agent, kind: DaemonSet, cpu: 800m, memory: 512Mi}
  - {name: web, cpu: 600m, memory: 1Gi, traffic: {0m: 1, 5h: 120}}

# expect some: call resize large
# expect 0 from 2h: call resize small
# expect 0 from 2h: call remove large
