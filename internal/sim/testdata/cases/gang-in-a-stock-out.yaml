version: 1
description: The cloud has three of a gang's four machines. No pod starts, and the three do not stay.
duration: 3h
groups:
  - {name: a, size: 0, cpu: 4, memory: 16Gi, stock: 3}
objects:
  - {apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup, metadata: {name: job}, spec: {minMember: 4}}
workloads:
  - {name: job, replicas: 4, cpu: 3, labels: {scheduling.x-k8s.io/pod-group: job}}

# expect 0: pod .* bound
# expect some by 30m: record remove done a a-. Empty
