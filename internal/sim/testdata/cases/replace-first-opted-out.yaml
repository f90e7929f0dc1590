version: 1
description: The annotation overrides the flag, so the PDB keeps the node.
duration: 30m
flags: [--replace-pods-first]
groups:
  - {name: workers, size: 2, cpu: 8, memory: 32Gi, zone: a}
workloads:
  - {name: base, cpu: 5, nodes: [workers-2]}
  - {name: web, cpu: 500m, startup: 1m, budget: {minAvailable: 1}, nodes: [workers-1], annotations: {bellows.io/replace-first: "false"}}

# expect 0: call (release|evict|remove)
# expect some at 20m: node workers-1 keep .*BlockedByBudget
