version: 1
description: Pods that may not be evicted would keep a larger node once growth has ended, so they get none.
duration: 3h
groups:
  - {name: small, max: 200, cpu: 2, memory: 8Gi, price: 0.08}
  - {name: large, max: 200, cpu: 16, memory: 64Gi, price: 0.64}
workloads:
  - {name: agent, kind: DaemonSet, cpu: 800m, memory: 512Mi}
  - {name: web, cpu: 600m, memory: 1Gi, safeToEvict: false, traffic: {0m: 1, 3h: 72}}

# expect 0: call resize large
