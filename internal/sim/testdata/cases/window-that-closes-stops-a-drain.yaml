version: 1
description: A drain waits for its window, stops when that closes, and ends in the next. An empty node does not wait.
duration: 3h
flags: ["--disrupt-only-during=Mon 02:00-02:03 Europe/Berlin", "--disrupt-only-during=02:00-03:00"]
groups:
  - {name: workers, size: 3, cpu: 4, memory: 16Gi}
workloads:
  - {name: base, cpu: 2500m, nodes: [workers-1]}
  - {name: web, cpu: 100m, replicas: 5, startup: 70s, budget: {maxUnavailable: 1},
     nodes: [workers-2, workers-2, workers-2, workers-2, workers-2]}

# expect 1 by 11m: call remove workers-3
# expect 1 at 30m: node workers-2 keep .* OutsideWindow: .*Mon 5 Jan 02:00 CET
# expect 0 by 1h: call evict
# expect some from 1h by 63m: call evict
# expect 1: record cancel-scale-down done workers workers-2 OutsideWindow
# expect 0 from 63m by 2h: call evict
# expect 1 from 2h by 2h5m: call remove workers-2
