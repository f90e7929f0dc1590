version: 1
description: Pods take the headroom at once, and it refills. Nodes that come and go for it every hour back nothing off.
duration: 6h
flags: ["--headroom=replicas=1,cpu=3"]
groups:
  - {name: a, size: 1, cpu: 4, memory: 16Gi}
workloads:
  - {name: web, replicas: 1, cpu: 3}
events:
  - {at: 10m, every: 1h, workload: web, replicas: 2}
  - {at: 30m, every: 1h, workload: web, replicas: 1}

# expect 1 by 5s: record scale-up done a Headroom: 1 node .* for headroom/1
# expect 1 at 5m: node a-2 keep .*HoldsSpareRoom
# expect 1 at 5m: demand headroom/1 met
# expect 1 from 10m by 10m1s: pod default/web-2 bound to a-2
# expect 1 from 10m by 10m3s: call resize a from 2 to 3
# expect 7: call resize
# expect 6: call remove
# expect 0: record back-off
# expect 1 at 6h: totals pending 0 evictions 0
