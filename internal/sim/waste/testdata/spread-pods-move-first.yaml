# Two nodes can go only if their small pods, which are spread over zones, move before the large ones.
version: 1
events:
  - {at: 20m0s, replicas: 3, workload: app3}
  - {at: 50m0s, replicas: 10, workload: batch0}
groups:
  - {boot: 1m22s, cpu: 8, labels: {pool: std}, max: 100, memory: 32Gi, min: 1, name: std-a, price: 0.362, size: 2, zone: a}
  - {boot: 1m22s, cpu: 8, labels: {pool: std}, max: 100, memory: 32Gi, min: 1, name: std-b, price: 0.362, size: 2, zone: b}
  - {boot: 1m22s, cpu: 8, labels: {pool: std}, max: 100, memory: 32Gi, min: 1, name: std-c, price: 0.362, size: 2, zone: c}
name: play-with-seed-7321
workloads:
  - {cpu: 50m, kind: DaemonSet, memory: 256Mi, name: agent0, startup: 3s, tolerates: ['*']}
  - {cpu: 250m, kind: DaemonSet, memory: 512Mi, name: agent1, startup: 4s, tolerates: ['*']}
  - {cpu: 250m, kind: DaemonSet, memory: 512Mi, name: agent2, startup: 39s, tolerates: ['*']}
  - {budget: {minAvailable: 50%}, cpu: 500m, memory: 1536Mi, name: app0, replicas: 6, shutdown: 4m26s, spec: {terminationGracePeriodSeconds: 266}, spread: zone, startup: 3m8s}
  - {cpu: 500m, memory: 1024Mi, name: app1, shutdown: 29s, spec: {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: app0}}, topologyKey: topology.kubernetes.io/zone}]}}, terminationGracePeriodSeconds: 30}, startup: 46s, traffic: {0s: 23, 1h18m0s: 5, 39m0s: 23}}
  - {cpu: 2000m, memory: 10240Mi, name: app2, replicas: 6, shutdown: 12s, spec: {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: app0}}, topologyKey: topology.kubernetes.io/zone}]}}, terminationGracePeriodSeconds: 30}, startup: 1m20s}
  - {cpu: 2000m, memory: 4096Mi, name: app3, replicas: 1, shutdown: 7s, spec: {terminationGracePeriodSeconds: 30}, startup: 30s}
  - {cpu: 1000m, kind: Job, memory: 2048Mi, name: batch0, replicas: 0, runs: 25m2s, shutdown: 49s, spec: {terminationGracePeriodSeconds: 49}, startup: 7s}
