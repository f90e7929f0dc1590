version: 1
description: The scheduler counts a draining node as an empty domain, so no replica can move.
duration: 1h
groups:
  - {name: workers, min: 1, size: 3, cpu: 4, memory: 16Gi}
workloads:
  - {name: web, replicas: 3, cpu: 500m, spread: node}

# expect 0: call (evict|resize|remove)
# expect 3 at 1h: node workers-. keep .*spread
