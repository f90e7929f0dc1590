version: 1
description: A pod is stuck at a quota on GPUs. Headroom on nodes that have none stays, and refills.
duration: 1h
flags: ["--headroom=replicas=1,cpu=3", --capacity-quotas-enabled]
groups:
  - {name: cpu, size: 0, cpu: 4, memory: 16Gi}
  - {name: gpu, size: 0, cpu: 4, memory: 16Gi, resources: {nvidia.com/gpu: 1}}
objects:
  - {kind: CapacityQuota, metadata: {name: gpus}, spec: {limits: {resources: {nvidia.com/gpu: 1}}}}
workloads:
  - {name: train, replicas: 2, cpu: 3, resources: {nvidia.com/gpu: 1}}
  - {name: web, replicas: 0, cpu: 3}
events:
  - {at: 30m, workload: web, replicas: 1}

# expect 0: call remove
# expect 1 from 30m by 30m1s: pod default/web-1 bound
# expect 1 at 1h: demand headroom/1 met
