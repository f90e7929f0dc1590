version: 1
description: Two of three idle nodes go, and the third names the minimum.
duration: 30m
flags: [--scale-down-unneeded-time=30s]
groups:
  - {name: workers, min: 1, size: 3, cpu: 16, memory: 64Gi, deletion: 30s}

# expect 0 by 30s: call remove
# expect 1 at 90s: group workers target 1 nodes 1
# expect 1 at 30m: node workers-. keep \[\] GroupAtMinimum.*minimum
