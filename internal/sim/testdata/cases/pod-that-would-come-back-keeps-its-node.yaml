version: 1
description: A pod that tolerates every taint would return to the emptiest node, so nothing is evicted from it.
duration: 1h
flags: []
groups:
  - {name: workers, size: 2, cpu: 8, memory: 32Gi, zone: a}
workloads:
  - {name: base, cpu: 5, memory: 16Gi, safeToEvict: false, nodes: [workers-2]}
  - {name: web, cpu: 500m, nodes: [workers-1]}
  - {name: agent, cpu: 500m, nodes: [workers-1], spec: {tolerations: [{operator: Exists}]}}

# expect 0: call (evict|remove)
# expect some at 30m: node workers-1 keep .*would put it back
