version: 1
description: A larger node takes no more of pods that keep apart.
duration: 2h
groups:
  - {name: small, max: 200, cpu: 2, memory: 8Gi, price: 0.08}
  - {name: large, max: 200, cpu: 16, memory: 64Gi, price: 0.64}
workloads:
  - {name: agent, kind: DaemonSet, cpu: 800m, memory: 512Mi}
  - {name: web, cpu: 600m, memory: 1Gi, onePerNode: true, traffic: {0m: 1, 2h: 40}}

# expect 0: call resize large
