# Each removal frees the one machine that the next order hangs for. That must back the group off.
version: 1
duration: 24h
events:
  - {at: 8m0s, replicas: 13, workload: front}
  - {at: 1h29m0s, replicas: 19, workload: app0}
  - {at: 7m0s, group: std-c, set: {stock: 1}}
  - {at: 7m0s, group: small-c, set: {stock: 0}}
flags:
  - --consolidate
groups:
  - {boot: 49s, cpu: 16, labels: {pool: std}, max: 100, memory: 64Gi, min: 1, name: std-a, price: 0.707, size: 1, zone: a}
  - {boot: 49s, cpu: 16, labels: {pool: std}, max: 100, memory: 64Gi, min: 0, name: std-b, price: 0.707, size: 1, soldOut: hang, zone: b}
  - {boot: 49s, cpu: 16, labels: {pool: std}, max: 100, memory: 64Gi, min: 0, name: std-c, price: 0.707, size: 1, soldOut: hang, zone: c}
  - {boot: 2m31s, cpu: 8, labels: {pool: small}, max: 100, memory: 32Gi, name: small-a, price: 0.379, size: 1, zone: a}
  - {boot: 2m31s, cpu: 8, labels: {pool: small}, max: 100, memory: 32Gi, name: small-c, price: 0.379, size: 0, soldOut: hang, zone: c}
  - {boot: 44s, cpu: 64, labels: {pool: large}, max: 2, memory: 256Gi, name: large-a, price: 2.868, size: 0, soldOut: hang, zone: a}
  - {boot: 44s, cpu: 64, labels: {pool: large}, max: 2, memory: 256Gi, name: large-c, price: 2.868, size: 0, zone: c}
name: play-with-seed-1188
workloads:
  - {budget: {maxUnavailable: 10%}, cpu: 4800m, memory: 14745Mi, name: front, replicas: 3, shutdown: 3s, spec: {terminationGracePeriodSeconds: 30}, spread: zone, startup: 20s}
  - {budget: {minAvailable: 1}, cpu: 480m, memory: 1473Mi, name: app0, replicas: 7, shutdown: 31s, spec: {terminationGracePeriodSeconds: 31}, startup: 6m25s}
