# Divided among the zones, some of the pending workloads leave a zone no pod.
duration: 8h15m45s
events:
    - {at: 29m0s, replicas: 58, workload: front}
    - {at: 34m0s, replicas: 5, workload: app0}
    - {at: 1h22m0s, rollout: true, workload: app6}
    - {at: 45m0s, rollout: true, workload: app7}
    - {at: 29m0s, replicas: 63, workload: batch0}
    - {at: 1h3m0s, group: large-b, set: {rollout: true}}
    - {at: 1h31m30s, group: large-b, set: {rollout: false}}
flags: []
groups:
    - {boot: 1m0s, cpu: 16, labels: {pool: std}, max: 100, memory: 64Gi, min: 1, name: std-a, price: 0.704, size: 3, zone: a}
    - {boot: 1m0s, cpu: 16, labels: {pool: std}, max: 100, memory: 64Gi, min: 0, name: std-b, price: 0.704, size: 3, zone: b}
    - {boot: 1m1s, cpu: 64, labels: {pool: large}, max: 100, memory: 256Gi, name: large-a, price: 3.01, size: 0, soldOut: silent, stock: 0, zone: a}
    - {boot: 1m1s, cpu: 64, labels: {pool: large}, max: 100, memory: 256Gi, name: large-b, price: 3.01, size: 0, zone: b}
    - {boot: 44s, cpu: 16, labels: {pool: spot2}, max: 100, memory: 64Gi, name: spot2-a, price: 0.306, size: 0, soldOut: hang, stock: 1, zone: a}
    - {boot: 44s, cpu: 16, labels: {pool: spot2}, max: 100, memory: 64Gi, name: spot2-b, price: 0.306, size: 0, zone: b}
name: seed-1762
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
    - {cpu: 250m, kind: DaemonSet, memory: 512Mi, name: agent0, startup: 5s, tolerates: ['*']}
    - {cpu: 250m, kind: DaemonSet, memory: 256Mi, name: agent1, startup: 46s, tolerates: ['*']}
    - {cpu: 100m, kind: DaemonSet, memory: 128Mi, name: agent2, startup: 2s, tolerates: ['*']}
    - {cpu: 4800m, memory: 9830Mi, name: front, replicas: 2, shutdown: 2s, spec: {priority: 100, terminationGracePeriodSeconds: 30}, spread: zone, startup: 13s}
    - {cpu: 1000m, memory: 1024Mi, name: app0, replicas: 15, shutdown: 2s, spec: {terminationGracePeriodSeconds: 30}, startup: 27s}
    - {budget: {maxUnavailable: 1}, cpu: 1000m, memory: 2048Mi, name: app1, replicas: 11, shutdown: 9s, spec: {terminationGracePeriodSeconds: 30}, spread: node, startup: 13s}
    - {budget: {maxUnavailable: 25%}, cpu: 1000m, kind: StatefulSet, memory: 2048Mi, name: app2, shutdown: 1s, spec: {terminationGracePeriodSeconds: 30}, startup: 9m46s, traffic: {0s: 3, 20m0s: 9, 40m0s: 9}, volume: {csi: {driver: disk.example.com}}}
    - {budget: {minAvailable: 1}, cpu: 1000m, memory: 2048Mi, name: app3, replicas: 11, shutdown: 1s, spec: {terminationGracePeriodSeconds: 30, topologySpreadConstraints: [{labelSelector: {matchLabels: {app: app3}}, maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway}]}, startup: 23s}
    - {budget: {maxUnavailable: 1}, cpu: 4000m, memory: 4096Mi, name: app4, replicas: 3, shutdown: 9m7s, spec: {priority: 1000, terminationGracePeriodSeconds: 547}, spread: node, startup: 6m59s}
    - {budget: {maxUnavailable: 1}, cpu: 6400m, memory: 26212Mi, name: app5, replicas: 1, shutdown: 7m33s, spec: {affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{podAffinityTerm: {labelSelector: {matchLabels: {app: app5}}, topologyKey: kubernetes.io/hostname}, weight: 100}]}}, terminationGracePeriodSeconds: 453}, startup: 1m5s}
    - {cpu: 1000m, kind: StatefulSet, memory: 2048Mi, name: app6, shutdown: 3m46s, spec: {terminationGracePeriodSeconds: 226}, startup: 2m56s, traffic: {0s: 5, 1h2m0s: 2, 31m0s: 5}, volume: {csi: {driver: disk.example.com}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [b]}]}]}}}}
    - {cpu: 1000m, memory: 4096Mi, name: app7, replicas: 10, shutdown: 4m38s, spec: {terminationGracePeriodSeconds: 278}, spread: zone, startup: 9s}
    - {cpu: 2000m, memory: 10240Mi, name: app8, onePerNode: true, shutdown: 2s, spec: {terminationGracePeriodSeconds: 30}, startup: 42s, traffic: {0s: 1, 28m0s: 5, 56m0s: 5}}
    - {cpu: 2000m, kind: Job, memory: 8192Mi, name: batch0, replicas: 0, runs: 8m52s, shutdown: 5s, spec: {terminationGracePeriodSeconds: 30}, startup: 13s}
