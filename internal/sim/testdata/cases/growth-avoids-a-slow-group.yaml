version: 1
description: A larger node that is slow to boot is hedged, and its group is not chosen for growth again.
duration: 4h
groups:
  - {name: small, max: 200, cpu: 2, memory: 8Gi, price: 0.08}
  - {name: large, max: 200, cpu: 16, memory: 64Gi, price: 0.64, boot: 12m}
workloads:
  - {name: agent, kind: DaemonSet, cpu: 800m, memory: 512Mi}
  - {name: web, cpu: 600m, memory: 1Gi, traffic: {0m: 1, 4h: 96}}

# expect 1: call resize large
