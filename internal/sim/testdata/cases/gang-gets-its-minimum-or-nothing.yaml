version: 1
description: A job of 16 GPUs gets no node while there is room for 12. One of 12 starts whole, and is not evicted later.
duration: 1h
flags: [--consolidate]
groups:
  - {name: gpu, size: 0, max: 3, cpu: 32, memory: 128Gi, resources: {nvidia.com/gpu: 4}}
objects:
  - {apiVersion: scheduling.volcano.sh/v1beta1, kind: PodGroup, metadata: {name: large}, spec: {minMember: 16}}
  - {apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup, metadata: {name: small}, spec: {minMember: 12}}
workloads:
  - {name: large, replicas: 16, cpu: 1, resources: {nvidia.com/gpu: 1}, annotations: {scheduling.k8s.io/group-name: large}}
  - {name: small, replicas: 0, cpu: 1, resources: {nvidia.com/gpu: 1}, labels: {scheduling.x-k8s.io/pod-group: small}}
events:
  - {at: 10m, workload: small, replicas: 12}

# expect 1 at 5m: demand podgroup/default/large short RoomShort: it needs room for 16 pods at once and can have it for 12, .*4 nvidia.com/gpu
# expect 1: call resize
# expect 1 from 10m by 10m5s: call resize gpu from 0 to 3
# expect 12: pod default/small-.* bound
# expect 0: pod default/large-.* bound
# expect 1 at 1h: totals pending 16 evictions 0
