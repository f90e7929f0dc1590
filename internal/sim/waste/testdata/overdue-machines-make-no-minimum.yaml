# A group's only node must stay for its minimum, though two machines that hang are in its target.
version: 1
duration: 24h
events:
  - {at: 34m0s, replicas: 23, workload: front}
flags:
  - --consolidate
groups:
  - {boot: 2m15s, cpu: 8, labels: {pool: std}, max: 100, memory: 32Gi, min: 1, name: std-a, price: 0.355, size: 1, zone: a}
  - {boot: 2m15s, cpu: 8, labels: {pool: std}, max: 100, memory: 32Gi, min: 1, name: std-b, price: 0.355, size: 1, soldOut: hang, stock: 1, zone: b}
  - {boot: 2m28s, cpu: 32, labels: {pool: large}, max: 100, memory: 128Gi, name: large-b, price: 1.513, size: 1, soldOut: hang, stock: 1, zone: b}
name: play-with-seed-16810
workloads:
  - {cpu: 1600m, memory: 6552Mi, name: front, replicas: 3, shutdown: 24s, spec: {terminationGracePeriodSeconds: 30}, spread: zone, startup: 8s}
  - {cpu: 240m, memory: 980Mi, name: app4, shutdown: 1s, spec: {terminationGracePeriodSeconds: 30}, startup: 53s, traffic: {0s: 4, 3m0s: 4, 6m0s: 4}}
  - {cpu: 2000m, kind: Job, memory: 6144Mi, name: batch0, replicas: 0, runs: 28m49s, shutdown: 1s, spec: {priority: 100000, terminationGracePeriodSeconds: 30}, startup: 41s}
  - {cpu: 2000m, kind: Job, memory: 4096Mi, name: batch1, replicas: 0, runs: 42m55s, safeToEvict: false, shutdown: 3s, spec: {terminationGracePeriodSeconds: 30}, startup: 3s}
