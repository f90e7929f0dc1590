# A machine that waited for stock comes after 13 minutes. That must not teach its group a long boot.
version: 1
duration: 24h
events:
  - {at: 24m0s, replicas: 180, workload: front}
flags:
  - --consolidate
groups:
  - {boot: 40s, cpu: 8, labels: {pool: std}, max: 100, memory: 32Gi, min: 0, name: std-b, price: 0.373, size: 1, zone: b}
  - {boot: 57s, cpu: 8, labels: {pool: spot2}, max: 100, memory: 32Gi, name: spot2-a, price: 0.142, size: 1, soldOut: hang, stock: 2, zone: a}
  - {boot: 57s, cpu: 8, labels: {pool: spot2}, max: 100, memory: 32Gi, name: spot2-b, price: 0.142, size: 1, soldOut: hang, stock: 2, zone: b}
  - {boot: 1m9s, cpu: 32, labels: {pool: large}, max: 100, memory: 128Gi, name: large-a, price: 1.472, size: 1, soldOut: hang, stock: 4, zone: a}
name: play-with-seed-14155
workloads:
  - {budget: {maxUnavailable: 10%}, cpu: 2400m, memory: 9828Mi, name: front, replicas: 2, shutdown: 2s, spec: {priority: -5, terminationGracePeriodSeconds: 30}, startup: 6s}
  - {cpu: 1000m, memory: 1024Mi, name: app0, shutdown: 7s, spec: {affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{podAffinityTerm: {labelSelector: {matchLabels: {app: app0}}, topologyKey: kubernetes.io/hostname}, weight: 100}]}}, terminationGracePeriodSeconds: 30}, startup: 15s, traffic: {0s: 26, 27m30s: 26, 55m0s: 26}}
  - {budget: {minAvailable: 50%}, cpu: 240m, memory: 245Mi, name: app1, replicas: 90, shutdown: 2s, spec: {priority: 1000, terminationGracePeriodSeconds: 30}, spread: zone, startup: 11s}
  - {cpu: 1000m, kind: Job, memory: 5120Mi, name: batch0, replicas: 0, runs: 55m25s, shutdown: 13s, spec: {terminationGracePeriodSeconds: 30}, startup: 5s}
  - {cpu: 2000m, memory: 6144Mi, name: infer, replicas: 0, resources: {nvidia.com/gpu: 1}, shutdown: 2m41s, spec: {terminationGracePeriodSeconds: 161}, startup: 31s, tolerates: [nvidia.com/gpu]}
