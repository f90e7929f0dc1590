version: 1
description: A pod that may not be evicted could be rolled onto a larger node, and would keep it once demand has gone.
duration: 12h
groups:
  - {name: small, max: 200, cpu: 2, memory: 8Gi, price: 0.08}
  - {name: large, max: 200, cpu: 16, memory: 64Gi, price: 0.64}
workloads:
  - {name: agent, kind: DaemonSet, cpu: 800m, memory: 512Mi}
  - {name: db, replicas: 3, cpu: 600m, memory: 1Gi, safeToEvict: false}
  - {name: web, cpu: 600m, memory: 1Gi, traffic: {0m: 1, 2h: 48, 3h: 1}}
events:
  - {at: 115m, workload: db, rollout: true}

# expect 1 at 12h: group large target 0
