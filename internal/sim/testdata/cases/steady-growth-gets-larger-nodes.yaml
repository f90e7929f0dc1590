version: 1
description: Pods that come one by one get nodes that DaemonSets take little of, also across restarts.
duration: 5h
groups:
  - {name: small, max: 200, cpu: 2, memory: 8Gi, price: 0.08}
  - {name: large, max: 200, cpu: 16, memory: 64Gi, price: 0.64}
workloads:
  - {name: agent, kind: DaemonSet, cpu: 800m, memory: 512Mi}
  - {name: web, cpu: 600m, memory: 1Gi, traffic: {0m: 1, 5h: 120}}
events:
  - {at: 20m, every: 30m, restart: 10s}

# expect 0 by 30m: call resize large
# expect 0 from 100m: call resize small
# expect 1: .*grown by 36.6 cores and 61.0 GiB in 2h35m
# expect 1 at 5h: group large target 4 nodes 4
# expect 1 at 5h: totals pending 0 evictions 0
