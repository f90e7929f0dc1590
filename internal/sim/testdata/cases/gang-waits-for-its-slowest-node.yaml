version: 1
description: >
  The scheduler refuses a gang's pods that fit while another's node boots. That is no disagreement, so the nodes that
  have come stay for longer than the unneeded time.
duration: 30m
flags: [--scale-down-unneeded-time=1m, --scale-down-delay-after-add=1m]
groups:
  - {name: cpu, size: 0, cpu: 4, memory: 16Gi}
  - {name: gpu, size: 0, cpu: 2, memory: 16Gi, resources: {nvidia.com/gpu: 1}, boot: 10m}
objects:
  - {apiVersion: scheduling.k8s.io/v1beta1, kind: PodGroup, metadata: {name: job}, spec: {schedulingPolicy: {gang: {minCount: 3}}}}
workloads:
  - {name: launcher, cpu: 3, spec: {schedulingGroup: {podGroupName: job}}}
  - {name: worker, replicas: 2, cpu: 1, resources: {nvidia.com/gpu: 1}, spec: {schedulingGroup: {podGroupName: job}}}

# expect 1 at 6m: demand podgroup/default/job arriving
# expect 2: call resize
# expect 0: call remove
# expect 0 by 8m: pod .* bound
# expect 3: pod .* bound
