version: 1
description: A replacement that does not become ready is given up, the old pod stays, and the next try waits.
duration: 40m
flags: [--replace-pods-first]
groups:
  - {name: workers, size: 2, cpu: 8, memory: 32Gi, zone: a}
workloads:
  - {name: base, cpu: 5, nodes: [workers-2]}
  - {name: web, cpu: 500m, startup: 10h, budget: {minAvailable: 1}, nodes: [workers-1]}

# expect 1 by 35m: call release
# expect 1 from 25m by 26m: call restore default/web-1
# expect 1 by 26m: pod default/web-2 is gone
# expect 0: call (evict|remove)
# expect some at 32m: node workers-1 keep .*CannotReplaceFirst.*was not ready after
