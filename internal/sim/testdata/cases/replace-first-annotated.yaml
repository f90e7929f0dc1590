version: 1
description: A lone replica that asks for it moves under its PDB, and its replacement is ready first.
duration: 30m
flags: []
groups:
  - {name: workers, size: 2, cpu: 8, memory: 32Gi, zone: a}
workloads:
  - {name: base, cpu: 5, nodes: [workers-2]}
  - {name: web, cpu: 500m, startup: 1m, budget: {minAvailable: 1}, nodes: [workers-1], annotations: {bellows.io/replace-first: "True"}}

# expect 1 by 10m20s: call release default/web-1
# expect 0 by 11m: call evict
# expect 1: call evict default/web-1
# expect 1 by 12m: call remove workers-1
# expect 0: call restore
