version: 1
description: No node is bought for a pod that needs more disk than a node has.
duration: 5m
groups:
  - {name: workers, max: 6, cpu: 4, memory: 8Gi, disk: 80G}
workloads:
  - {name: build, cpu: 500m, disk: 200Gi}

# expect 0: call
# expect 1 at 1m: pod default/build-1 stuck .*ephemeral-storage
# expect 1 at 1m: pod default/build-1 stuck .*200Gi.*(80G|74\.5\d*Gi)
