version: 1
description: Each zone has one half-empty node, and the policy enforces a soft spread.
duration: 1h
groups:
  - {name: a, zone: a, size: 1, cpu: 4, memory: 16Gi}
  - {name: b, zone: b, size: 1, cpu: 4, memory: 16Gi}
workloads:
  - name: web
    replicas: 4
    cpu: 500m
    labels: {is: web}
    nodes: [a-1, a-1, b-1, b-1]
    spec:
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {is: web}}}
policy: |
  apiVersion: descheduler/v1alpha1
  kind: DeschedulerPolicy
  strategies:
    RemovePodsViolatingTopologySpreadConstraint: {enabled: true, params: {includeSoftConstraints: true}}

# expect 0: call (evict|resize|remove)
# expect 2 at 1h: node .-1 keep .*WouldViolatePolicy.*topology.kubernetes.io/zone
