# Pods that are steered to starting nodes leave no room there. No dear node may be added as if they did.
version: 1
duration: 24h
events:
  - {at: 37m0s, replicas: 218, workload: front}
  - {at: 7m0s, replicas: 19, workload: train}
  - {at: 35m0s, group: l4, set: {stock: unlimited}}
  - {at: 35m0s, group: a100, set: {stock: unlimited}}
groups:
  - {boot: 1m51s, cpu: 32, labels: {pool: highcpu}, max: 100, memory: 64Gi, name: highcpu-a, price: 1.221, size: 1, soldOut: silent, stock: 2, zone: a}
  - {boot: 1m51s, cpu: 32, labels: {pool: highcpu}, max: 100, memory: 64Gi, name: highcpu-b, price: 1.221, size: 1, soldOut: silent, stock: 1, zone: b}
  - {boot: 1m51s, cpu: 32, labels: {pool: highcpu}, max: 100, memory: 64Gi, name: highcpu-c, price: 1.221, size: 1, soldOut: silent, stock: 1, zone: c}
  - {boot: 3m39s, cpu: 8, max: 30, memory: 32Gi, name: l4, price: 0.85, resources: {nvidia.com/gpu: 1}, size: 0, soldOut: silent, stock: 0, taints: ['nvidia.com/gpu=present:NoSchedule'], zone: a}
  - {boot: 3m39s, cpu: 12, max: 30, memory: 85Gi, name: a100, price: 3.67, resources: {nvidia.com/gpu: 1}, size: 0, soldOut: silent, stock: 0, taints: ['nvidia.com/gpu=present:NoSchedule'], zone: a}
name: play-with-seed-19005
workloads:
  - {cpu: 3200m, memory: 6552Mi, name: front, replicas: 3, shutdown: 3s, spec: {priority: -5, terminationGracePeriodSeconds: 30}, startup: 13s}
  - {budget: {maxUnavailable: 1}, cpu: 2000m, memory: 6144Mi, name: app0, replicas: 1, shutdown: 58s, spec: {terminationGracePeriodSeconds: 58}, startup: 31s}
  - {cpu: 2000m, memory: 4096Mi, name: app1, replicas: 6, shutdown: 6s, spec: {priority: -5, terminationGracePeriodSeconds: 30, topologySpreadConstraints: [{labelSelector: {matchLabels: {app: app1}}, maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway}]}, startup: 22s}
  - {budget: {maxUnavailable: 25%}, cpu: 4000m, memory: 8192Mi, name: app2, replicas: 1, shutdown: 7s, spec: {terminationGracePeriodSeconds: 30}, spread: zone, startup: 47s}
  - {budget: {minAvailable: 50%}, cpu: 2000m, memory: 4096Mi, name: app3, replicas: 8, shutdown: 3m23s, spec: {terminationGracePeriodSeconds: 203}, spread: zone, startup: 18s}
  - {cpu: 1000m, memory: 2048Mi, name: app6, replicas: 4, shutdown: 8s, spec: {terminationGracePeriodSeconds: 30}, startup: 6s}
  - {cpu: 3200m, kind: StatefulSet, memory: 6552Mi, name: app7, replicas: 1, shutdown: 2s, spec: {terminationGracePeriodSeconds: 30}, startup: 11s, volume: {csi: {driver: disk.example.com}}}
  - {cpu: 4000m, kind: StatefulSet, memory: 8192Mi, name: app8, replicas: 3, shutdown: 25s, spec: {priority: 100000, terminationGracePeriodSeconds: 30}, startup: 5s, volume: {csi: {driver: disk.example.com}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [a]}]}]}}}}
  - {budget: {maxUnavailable: 25%}, cpu: 2000m, memory: 10240Mi, name: app10, replicas: 1, shutdown: 20s, spec: {terminationGracePeriodSeconds: 30}, startup: 58s}
  - {cpu: 3200m, memory: 3276Mi, name: app12, onePerNode: true, replicas: 1, shutdown: 9m52s, spec: {priority: 100000, terminationGracePeriodSeconds: 592}, startup: 1m6s}
  - {cpu: 4000m, memory: 20480Mi, name: app13, replicas: 1, shutdown: 5s, spec: {terminationGracePeriodSeconds: 30, topologySpreadConstraints: [{labelSelector: {matchLabels: {app: app13}}, maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway}]}, startup: 7s}
  - {cpu: 480m, memory: 982Mi, name: app14, replicas: 5, shutdown: 44s, spec: {affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{podAffinityTerm: {labelSelector: {matchLabels: {app: app14}}, topologyKey: kubernetes.io/hostname}, weight: 100}]}}, priority: 100000, terminationGracePeriodSeconds: 44}, startup: 2m17s}
  - {cpu: 4000m, kind: Job, memory: 8192Mi, name: batch0, replicas: 0, runs: 5m22s, shutdown: 1s, spec: {terminationGracePeriodSeconds: 30}, startup: 51s}
  - {cpu: 4000m, kind: Job, memory: 8192Mi, name: train, replicas: 0, resources: {nvidia.com/gpu: 1}, runs: 11m39s, safeToEvict: false, shutdown: 2s, spec: {priority: 100000, terminationGracePeriodSeconds: 30}, startup: 11s, tolerates: [nvidia.com/gpu]}
