version: 1
description: >-
  Services start while a batch holds twelve nodes, and so are spread over them all. Once it ends, RemoveDuplicates lets
  the cluster shrink, and then rests.
duration: 1h
groups:
  - {name: a, zone: a, size: 4, cpu: 16, memory: 64Gi}
  - {name: b, zone: b, size: 4, cpu: 16, memory: 64Gi}
  - {name: c, zone: c, size: 4, cpu: 16, memory: 64Gi}
workloads:
  - {name: batch, kind: Job, replicas: 12, runs: 10m, cpu: 9}
  - {name: db, replicas: 1, cpu: 6500m}
  - {name: w0, replicas: 6, cpu: 500m, spread: zone}
  - {name: w1, replicas: 6, cpu: 500m}
  - {name: w2, replicas: 3, cpu: 250m, spread: zone}
  - {name: w3, replicas: 4, cpu: 500m}
  - {name: w4, replicas: 3, cpu: 100m, spread: zone}
  - {name: w5, replicas: 3, cpu: 250m}
  - {name: w6, replicas: 9, cpu: 100m, spread: zone}
  - {name: w7, replicas: 9, cpu: 500m}
  - {name: w8, replicas: 3, cpu: 500m, spread: zone}
  - {name: w9, replicas: 4, cpu: 100m}
  - {name: w10, replicas: 4, cpu: 250m, spread: zone}
  - {name: w11, replicas: 6, cpu: 100m}
  - {name: w12, replicas: 9, cpu: 100m, spread: zone}
  - {name: w13, replicas: 3, cpu: 100m}
policy: |
  apiVersion: descheduler/v1alpha1
  kind: DeschedulerPolicy
  strategies:
    RemoveDuplicates: {enabled: true}

# expect 9 by 45m: record remove done
# expect 0 from 45m: call (evict|resize|remove)
