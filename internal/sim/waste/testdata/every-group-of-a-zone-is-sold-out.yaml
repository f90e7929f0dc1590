# Each group of one zone is tried in turn. The other zones must not get more nodes at each try.
version: 1
duration: 24h
events:
  - {at: 42m0s, replicas: 60, workload: front}
  - {at: 33m0s, rollout: true, workload: app2}
flags: []
groups:
  - {boot: 40s, cpu: 8, labels: {pool: std}, max: 100, memory: 32Gi, min: 0, name: std-a, price: 0.366, size: 2, zone: a}
  - {boot: 40s, cpu: 8, labels: {pool: std}, max: 100, memory: 32Gi, min: 0, name: std-b, price: 0.366, size: 2, zone: b}
  - {boot: 40s, cpu: 8, labels: {pool: std}, max: 100, memory: 32Gi, min: 1, name: std-c, price: 0.366, size: 1, soldOut: refuse, stock: 1, zone: c}
  - {boot: 44s, cpu: 8, labels: {pool: highmem}, max: 100, memory: 64Gi, name: highmem-a, price: 0.481, size: 0, zone: a}
  - {boot: 44s, cpu: 8, labels: {pool: highmem}, max: 100, memory: 64Gi, name: highmem-c, price: 0.481, size: 0, soldOut: fail, stock: 0, zone: c}
  - {boot: 2m46s, cpu: 16, labels: {pool: highcpu}, max: 4, memory: 32Gi, name: highcpu-a, price: 0.609, size: 0, zone: a}
  - {boot: 2m46s, cpu: 16, labels: {pool: highcpu}, max: 4, memory: 32Gi, name: highcpu-c, price: 0.609, size: 0, soldOut: fail, stock: 0, zone: c}
name: play-with-seed-14105
workloads:
  - {cpu: 2400m, memory: 12285Mi, name: front, replicas: 3, shutdown: 1s, spec: {terminationGracePeriodSeconds: 30}, spread: zone, startup: 35s}
  - {budget: {maxUnavailable: 1}, cpu: 240m, memory: 490Mi, name: app0, replicas: 30, shutdown: 41s, spec: {terminationGracePeriodSeconds: 41}, spread: zone, startup: 58s}
  - {budget: {minAvailable: 1}, cpu: 1600m, kind: StatefulSet, memory: 3276Mi, name: app1, shutdown: 2m55s, spec: {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: app0}}, topologyKey: topology.kubernetes.io/zone}]}}, terminationGracePeriodSeconds: 175}, startup: 37s, traffic: {0s: 1, 1h24m0s: 8, 42m0s: 8}, volume: {csi: {driver: disk.example.com}}}
  - {budget: {maxUnavailable: 25%}, cpu: 1600m, memory: 3276Mi, name: app2, replicas: 1, shutdown: 2s, spec: {affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{podAffinityTerm: {labelSelector: {matchLabels: {app: app2}}, topologyKey: kubernetes.io/hostname}, weight: 100}]}}, priority: 100, terminationGracePeriodSeconds: 30}, startup: 31s}
  - {cpu: 4400m, kind: Job, memory: 4505Mi, name: batch0, replicas: 0, runs: 11m24s, shutdown: 2m3s, spec: {terminationGracePeriodSeconds: 123}, startup: 1m34s}
  - {cpu: 4400m, kind: Job, memory: 9010Mi, name: batch1, replicas: 0, runs: 39m20s, shutdown: 10s, spec: {terminationGracePeriodSeconds: 30}, startup: 38s}
