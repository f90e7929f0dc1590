version: 1
description: While demand holds still, consolidation's drains go as simulated, with no taint on a node that stays.
duration: 9m
flags: [--consolidate]
groups:
  - {name: a, size: 10, cpu: 4, memory: 16Gi}
workloads:
  - {name: web, cpu: 500m, replicas: 50}

# expect some at 5m: node a-.* keep .*it is unneeded
# expect 0 at 5m: node a-.* keep .*so that it may empty
