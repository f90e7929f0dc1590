# Pods that need a node each wait for their PDB. The others must not take their room meanwhile.
version: 1
duration: 24h
events:
  - {at: 1m0s, replicas: 9, workload: app0}
  - {at: 13m0s, replicas: 6, workload: app2}
  - {at: 2m0s, replicas: 22, workload: app3}
  - {at: 12m0s, replicas: 9, workload: app8}
  - {at: 11m0s, rollout: true, workload: app14}
  - {at: 9m30s, group: spot2-a, set: {stock: 0}}
flags:
  - --consolidate
groups:
  - {boot: 2m58s, cpu: 8, labels: {pool: std}, max: 100, memory: 32Gi, min: 1, name: std-a, price: 0.367, size: 34, zone: a}
  - {boot: 3m28s, cpu: 8, labels: {pool: spot2}, max: 100, memory: 32Gi, name: spot2-a, price: 0.152, size: 0, soldOut: hang, zone: a}
name: play-with-seed-8347
workloads:
  - {cpu: 100m, kind: DaemonSet, memory: 256Mi, name: agent0, startup: 6s, tolerates: ['*']}
  - {cpu: 50m, kind: DaemonSet, memory: 512Mi, name: agent1, startup: 2s, tolerates: ['*']}
  - {cpu: 250m, kind: DaemonSet, memory: 256Mi, name: agent2, startup: 49s, tolerates: ['*']}
  - {cpu: 240m, kind: StatefulSet, memory: 490Mi, name: app0, replicas: 2, shutdown: 34s, spec: {priority: 100, terminationGracePeriodSeconds: 34}, startup: 13s, volume: {csi: {driver: disk.example.com}}}
  - {cpu: 3200m, kind: StatefulSet, memory: 9828Mi, name: app1, replicas: 1, shutdown: 42s, spec: {terminationGracePeriodSeconds: 42}, spread: zone, startup: 19s, volume: {csi: {driver: disk.example.com}}}
  - {cpu: 3200m, memory: 16380Mi, name: app2, replicas: 1, shutdown: 24s, spec: {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: app0}}, topologyKey: topology.kubernetes.io/zone}]}}, terminationGracePeriodSeconds: 30}, startup: 11s}
  - {cpu: 240m, memory: 1225Mi, name: app3, replicas: 68, shutdown: 4s, spec: {terminationGracePeriodSeconds: 30}, spread: zone, startup: 1m5s}
  - {budget: {maxUnavailable: 1}, cpu: 500m, kind: StatefulSet, memory: 512Mi, name: app4, replicas: 4, shutdown: 4s, spec: {affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{podAffinityTerm: {labelSelector: {matchLabels: {app: app4}}, topologyKey: kubernetes.io/hostname}, weight: 100}]}}, priority: 1000, terminationGracePeriodSeconds: 30}, startup: 17s, volume: {csi: {driver: disk.example.com}}}
  - {budget: {maxUnavailable: 1}, cpu: 1000m, memory: 2048Mi, name: app5, onePerNode: true, shutdown: 28s, spec: {terminationGracePeriodSeconds: 30}, startup: 5s, traffic: {0s: 18, 21m30s: 18, 43m0s: 18}}
  - {cpu: 2000m, memory: 8192Mi, name: app6, replicas: 4, shutdown: 4s, spec: {priority: 100000, terminationGracePeriodSeconds: 30}, startup: 1m25s}
  - {cpu: 1000m, memory: 2048Mi, name: app7, shutdown: 6s, spec: {terminationGracePeriodSeconds: 30, topologySpreadConstraints: [{labelSelector: {matchLabels: {app: app7}}, maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway}]}, startup: 6s, traffic: {0s: 3, 14m0s: 15, 28m0s: 15}}
  - {budget: {minAvailable: 1}, cpu: 240m, memory: 735Mi, name: app8, replicas: 34, shutdown: 21s, spec: {priority: -5, terminationGracePeriodSeconds: 30}, spread: zone, startup: 7m32s}
  - {budget: {minAvailable: 1}, cpu: 500m, memory: 1024Mi, name: app9, shutdown: 13s, spec: {priority: -5, terminationGracePeriodSeconds: 30}, spread: zone, startup: 45s, traffic: {0s: 37, 13m0s: 37, 26m0s: 37}}
  - {budget: {minAvailable: 1}, cpu: 3200m, memory: 13104Mi, name: app10, onePerNode: true, replicas: 2, shutdown: 2s, spec: {terminationGracePeriodSeconds: 30}, startup: 19s}
  - {budget: {maxUnavailable: 25%}, cpu: 1600m, memory: 3276Mi, name: app11, onePerNode: true, replicas: 2, shutdown: 21s, spec: {priority: 100, terminationGracePeriodSeconds: 30}, startup: 10s}
  - {cpu: 1000m, memory: 4096Mi, name: app12, replicas: 6, shutdown: 44s, spec: {terminationGracePeriodSeconds: 44}, spread: zone, startup: 1m14s}
  - {cpu: 1600m, memory: 1638Mi, name: app13, replicas: 13, shutdown: 18s, spec: {priority: -5, terminationGracePeriodSeconds: 30}, spread: zone, startup: 57s}
  - {budget: {maxUnavailable: 1}, cpu: 1600m, memory: 4914Mi, name: app14, replicas: 1, shutdown: 39s, spec: {priority: 100, terminationGracePeriodSeconds: 39}, spread: zone, startup: 6s}
  - {cpu: 1000m, kind: Job, memory: 2048Mi, name: batch0, replicas: 0, runs: 51m53s, shutdown: 18s, spec: {terminationGracePeriodSeconds: 30}, startup: 16s}
