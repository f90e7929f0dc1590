version: 1
description: A pause between two moves stops the second until it is lifted.
duration: 20m
groups:
  - {name: a, zone: a, min: 1, cpu: 4, memory: 16Gi}
  - {name: b, zone: b, min: 1, cpu: 4, memory: 16Gi}
workloads:
  - {name: web, replicas: 4, cpu: 100m, spread: zone, nodes: [a-1, a-1, a-1, a-1]}
events:
  - {at: 2s, apply: {apiVersion: v1, kind: Namespace, metadata: {name: kube-system, annotations: {bellows.io/paused: "true"}}}}
  - {at: 10m, apply: {apiVersion: v1, kind: Namespace, metadata: {name: kube-system}}}
policy: |
  apiVersion: descheduler/v1alpha1
  kind: DeschedulerPolicy
  strategies:
    RemovePodsViolatingTopologySpreadConstraint: {enabled: true}

# expect 1 by 10m: call evict
# expect 1: record evict skipped +a-1 Paused
# expect 1 from 10m: call evict
