version: 1
description: The controller is killed every 25 seconds while four small nodes give way to one large.
duration: 1h
flags: [--consolidate, --scale-down-unneeded-time=2m, --scale-down-delay-after-add=1m]
groups:
  - {name: small, size: 4, cpu: 4, memory: 16Gi, price: 0.3}
  - {name: large, cpu: 16, memory: 64Gi, price: 0.7}
workloads:
  - {name: web, replicas: 12, cpu: 1, budget: {maxUnavailable: 1}}
events:
  - {at: 20s, every: 25s, restart: 1s}

# expect 1: call resize
# expect 12: call evict
# expect 1 at 3590s: group large target 1 nodes 1
# expect 1 at 3590s: group small target 0 nodes 0
