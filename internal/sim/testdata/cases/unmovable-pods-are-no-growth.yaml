version: 1
description: A pod that can move gets no larger node for the growth of pods that cannot.
duration: 190m
groups:
  - {name: small, max: 200, cpu: 2, memory: 8Gi, price: 0.08}
  - {name: large, max: 200, cpu: 16, memory: 64Gi, price: 0.64}
workloads:
  - {name: agent, kind: DaemonSet, cpu: 800m, memory: 512Mi}
  - {name: db, cpu: 600m, memory: 1Gi, safeToEvict: false, traffic: {0m: 1, 3h: 72}}
  - {name: web, cpu: 600m, memory: 1Gi, replicas: 0}
events:
  - {at: 183m, workload: web, replicas: 2}

# expect 0: call resize large
# expect 1 at 190m: totals pending 0
