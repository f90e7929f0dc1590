# A pod comes just as two nodes are tainted. One of them must be kept before it has lost all of its pods but one.
duration: 7h43m15s
events:
    - {at: 50m0s, replicas: 10, workload: app3}
    - {at: 1h10m0s, replicas: 3, workload: batch0}
    - {at: 36m0s, replicas: 4, workload: train}
flags:
    - --consolidate
    - --expander=priority
groups:
    - {boot: 1m32s, cpu: 16, labels: {pool: std}, max: 100, memory: 64Gi, min: 1, name: std-a, price: 0.762, priority: 20, size: 5, zone: a}
    - {boot: 1m32s, cpu: 16, labels: {pool: std}, max: 100, memory: 64Gi, min: 1, name: std-b, price: 0.762, priority: 20, size: 5, zone: b}
    - {boot: 6m33s, cpu: 8, max: 30, memory: 32Gi, name: l4, price: 0.85, priority: 30, resources: {nvidia.com/gpu: 1}, size: 0, taints: ['nvidia.com/gpu=present:NoSchedule'], zone: a}
    - {boot: 6m33s, cpu: 48, max: 30, memory: 192Gi, name: l4x4, price: 4, priority: 30, resources: {nvidia.com/gpu: 4}, size: 0, taints: ['nvidia.com/gpu=present:NoSchedule'], zone: a}
name: play-with-seed-4821
policy: |
    # A descheduling policy. To see its moves: bellows plan --policy-config-file=examples/policy.yaml
    apiVersion: descheduler/v1alpha2
    kind: DeschedulerPolicy
    maxNoOfPodsToEvictTotal: 20
    profiles:
      - name: default
        pluginConfig:
          - name: RemovePodsViolatingNodeTaints
          - name: RemovePodsViolatingInterPodAntiAffinity
          - name: RemovePodsViolatingTopologySpreadConstraint
          - name: RemoveDuplicates
            args:
              namespaces: {exclude: [kube-system]}
        plugins:
          deschedule:
            enabled: [RemovePodsViolatingNodeTaints, RemovePodsViolatingInterPodAntiAffinity]
          balance:
            enabled: [RemovePodsViolatingTopologySpreadConstraint, RemoveDuplicates]
version: 1
workloads:
    - {cpu: 50m, kind: DaemonSet, memory: 256Mi, name: agent0, startup: 14s, tolerates: ['*']}
    - {cpu: 100m, kind: DaemonSet, memory: 256Mi, name: agent1, startup: 7s, tolerates: ['*']}
    - {budget: {maxUnavailable: 1}, cpu: 480m, memory: 1964Mi, name: app0, shutdown: 16s, spec: {terminationGracePeriodSeconds: 30}, startup: 31s, traffic: {0s: 5, 29m30s: 34, 59m0s: 34}}
    - {cpu: 480m, memory: 1964Mi, name: app1, replicas: 34, shutdown: 1s, spec: {terminationGracePeriodSeconds: 30}, startup: 5s}
    - {cpu: 1000m, memory: 2048Mi, name: app2, replicas: 27, shutdown: 7s, spec: {priority: -5, terminationGracePeriodSeconds: 30}, spread: zone, startup: 11s}
    - {cpu: 480m, memory: 2455Mi, name: app3, replicas: 34, shutdown: 15s, spec: {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: app0}}, topologyKey: topology.kubernetes.io/zone}]}}, terminationGracePeriodSeconds: 30}, startup: 2m8s}
    - {cpu: 2000m, memory: 10240Mi, name: app4, shutdown: 2m49s, spec: {terminationGracePeriodSeconds: 169, topologySpreadConstraints: [{labelSelector: {matchLabels: {app: app4}}, maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway}]}, startup: 23s, traffic: {0s: 10, 28m30s: 10, 57m0s: 10}}
    - {budget: {maxUnavailable: 25%}, cpu: 1000m, memory: 2048Mi, name: app5, replicas: 12, shutdown: 4s, spec: {terminationGracePeriodSeconds: 30}, startup: 41s}
    - {cpu: 2000m, memory: 4096Mi, name: app6, replicas: 14, shutdown: 8s, spec: {priority: 100000, terminationGracePeriodSeconds: 30}, startup: 3m54s}
    - {cpu: 8800m, kind: Job, memory: 27033Mi, name: batch0, replicas: 0, runs: 33m39s, shutdown: 23s, spec: {terminationGracePeriodSeconds: 30}, startup: 20s}
    - {cpu: 4000m, kind: Job, memory: 12288Mi, name: train, replicas: 0, resources: {nvidia.com/gpu: 1}, runs: 9m21s, shutdown: 21s, spec: {terminationGracePeriodSeconds: 30}, startup: 14s, tolerates: [nvidia.com/gpu]}
