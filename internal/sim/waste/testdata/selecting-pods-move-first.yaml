# A few pods select the dear pool. They must move first, or others take the room that is left there.
version: 1
duration: 24h
events:
  - {at: 15m0s, replicas: 84, workload: front}
  - {at: 21m0s, replicas: 30, workload: app3}
  - {at: 36m0s, rollout: true, workload: app3}
  - {at: 1h20m0s, group: spot-c, set: {stock: unlimited}}
flags:
  - --consolidate
groups:
  - {boot: 54s, cpu: 16, labels: {pool: std}, max: 100, memory: 64Gi, min: 0, name: std-a, price: 0.753, size: 2, zone: a}
  - {boot: 54s, cpu: 16, labels: {pool: std}, max: 100, memory: 64Gi, min: 1, name: std-b, price: 0.753, size: 2, zone: b}
  - {boot: 38s, cpu: 16, labels: {pool: spot}, max: 100, memory: 64Gi, name: spot-a, price: 0.253, size: 1, soldOut: silent, stock: 1, zone: a}
  - {boot: 38s, cpu: 16, labels: {pool: spot}, max: 100, memory: 64Gi, name: spot-b, price: 0.253, size: 1, soldOut: refuse, stock: 1, zone: b}
  - {boot: 38s, cpu: 16, labels: {pool: spot}, max: 100, memory: 64Gi, name: spot-c, price: 0.253, size: 1, soldOut: silent, stock: 1, zone: c}
name: play-with-seed-13857
workloads:
  - {cpu: 50m, kind: DaemonSet, memory: 256Mi, name: agent0, startup: 2s, tolerates: ['*']}
  - {cpu: 3200m, memory: 6552Mi, name: front, replicas: 3, shutdown: 35s, spec: {priority: -5, terminationGracePeriodSeconds: 35}, startup: 26s}
  - {cpu: 2000m, memory: 4096Mi, name: app1, replicas: 18, shutdown: 1m1s, spec: {priority: -5, terminationGracePeriodSeconds: 61}, startup: 10s}
  - {cpu: 6400m, kind: StatefulSet, memory: 26212Mi, name: app2, onePerNode: true, replicas: 1, shutdown: 2s, spec: {terminationGracePeriodSeconds: 30}, startup: 1m9s, volume: {csi: {driver: disk.example.com}}}
  - {cpu: 1000m, memory: 1024Mi, name: app3, nodeSelector: {pool: std}, replicas: 3, shutdown: 3s, spec: {terminationGracePeriodSeconds: 30}, startup: 9s}
