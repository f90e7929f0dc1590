version: 1
description: A node that must go is not taken back for the headroom on it. Another is added for that.
duration: 30m
flags: ["--headroom=replicas=1,cpu=3"]
groups:
  - {name: a, size: 2, cpu: 4, memory: 16Gi}
workloads:
  - {name: web, cpu: 3, nodes: [a-1]}
events:
  - {at: 10m, node: a-2, replace: true}

# expect 0: record cancel-scale-down
# expect 1 by 10m30s: call remove .*a-2
# expect 1: call resize
# expect 1 at 30m: demand headroom/1 met
