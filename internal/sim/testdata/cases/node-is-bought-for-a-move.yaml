version: 1
description: Two replicas share a node that they must not, and no other node exists.
duration: 1h
flags: [--scale-down-unneeded-time=1s, --scale-down-delay-after-add=0s]
groups:
  - {name: workers, min: 1, size: 2, cpu: 4, memory: 16Gi}
workloads:
  - {name: web, replicas: 2, cpu: 500m, onePerNode: true, nodes: [workers-1, workers-1]}
  - {name: filler, cpu: 4, nodes: [workers-2]}
policy: |
  apiVersion: descheduler/v1alpha1
  kind: DeschedulerPolicy
  strategies:
    RemovePodsViolatingInterPodAntiAffinity: {enabled: true}

# expect 1: call resize
# expect 1: call evict
# expect 0: call remove
# expect 0 by 50s: call evict
# expect 1: record schedule-replacement done +workers-1 Landed: .* is on workers-3
