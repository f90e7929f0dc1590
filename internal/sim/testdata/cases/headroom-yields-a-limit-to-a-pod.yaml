version: 1
description: Headroom has used up a limit. Its nodes go for a pod that cannot use them, and it gets what is left.
duration: 2h
flags: ["--headroom=replicas=3,cpu=3", --max-nodes-total=3]
groups:
  - {name: cpu, size: 0, cpu: 4, memory: 16Gi}
  - {name: gpu, size: 0, cpu: 2, memory: 16Gi, resources: {nvidia.com/gpu: 1}}
workloads:
  - {name: train, replicas: 0, cpu: 1, resources: {nvidia.com/gpu: 1}}
events:
  - {at: 20m, workload: train, replicas: 1}

# expect 1 by 40m: pod default/train-1 bound
# expect 0 from 45m: call (resize|remove)
# expect 1 at 2h: group cpu target 2
