version: 1
description: An empty group is known to have the disk that a pod asks for.
duration: 5m
groups:
  - {name: workers, max: 6, cpu: 4, memory: 8Gi, disk: 80G}
workloads:
  - {name: build, cpu: 500m, disk: 1Gi}

# expect 1: call resize
# expect 1 by 10s: call resize workers from 0 to 1
# expect 1: pod default/build-1 bound to workers-1
