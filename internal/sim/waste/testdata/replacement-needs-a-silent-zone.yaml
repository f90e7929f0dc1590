# A cheaper fleet needs nodes in two zones, and one never delivers. No retry may add the other zone's nodes in vain.
duration: 8h29m0s
events:
    - {at: 7m0s, replicas: 7, workload: app0}
    - {at: 1h2m0s, replicas: 3, workload: app1}
    - {at: 19m0s, rollout: true, workload: app2}
    - {at: 1h27m0s, replicas: 22, workload: app4}
    - {at: 1h18m0s, replicas: 5, workload: app5}
    - {at: 1h27m0s, replicas: 20, workload: batch0}
    - {at: 47m0s, replicas: 35, workload: batch1}
flags:
    - --consolidate
    - --balance-similar-node-groups
groups:
    - {boot: 56s, cpu: 4, labels: {pool: std}, max: 100, memory: 16Gi, min: 0, name: std-a, price: 0.189, size: 7, soldOut: hang, stock: 7, zone: a}
    - {boot: 56s, cpu: 4, labels: {pool: std}, max: 100, memory: 16Gi, min: 1, name: std-b, price: 0.189, size: 7, zone: b}
    - {boot: 39s, cpu: 16, labels: {pool: large}, max: 7, memory: 64Gi, name: large-a, price: 0.734, size: 0, soldOut: fail, stock: 0, zone: a}
    - {boot: 39s, cpu: 16, labels: {pool: large}, max: 7, memory: 64Gi, name: large-b, price: 0.734, size: 0, zone: b}
    - {boot: 1m3s, cpu: 4, labels: {pool: spot2}, max: 100, memory: 16Gi, name: spot2-a, price: 0.076, size: 0, soldOut: hang, stock: 0, zone: a}
    - {boot: 1m3s, cpu: 4, labels: {pool: spot2}, max: 100, memory: 16Gi, name: spot2-b, price: 0.076, size: 0, zone: b}
name: seed-3607
version: 1
workloads:
    - {cpu: 250m, kind: DaemonSet, memory: 128Mi, name: agent0, startup: 17s, tolerates: ['*']}
    - {cpu: 50m, kind: DaemonSet, memory: 256Mi, name: agent1, startup: 14s, tolerates: ['*']}
    - {budget: {minAvailable: 50%}, cpu: 1000m, memory: 2048Mi, name: app0, replicas: 3, shutdown: 17s, spec: {terminationGracePeriodSeconds: 30}, startup: 43s}
    - {budget: {minAvailable: 1}, cpu: 1600m, memory: 3276Mi, name: app1, replicas: 1, shutdown: 59s, spec: {priority: 1000, terminationGracePeriodSeconds: 59}, spread: zone, startup: 7s}
    - {budget: {maxUnavailable: 1}, cpu: 800m, memory: 1638Mi, name: app2, replicas: 14, shutdown: 6s, spec: {terminationGracePeriodSeconds: 30}, spread: zone, startup: 23s}
    - {cpu: 1000m, memory: 3072Mi, name: app3, shutdown: 2m41s, spec: {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: app0}}, topologyKey: topology.kubernetes.io/zone}]}}, terminationGracePeriodSeconds: 161}, startup: 2m14s, traffic: {0s: 6, 27m30s: 14, 55m0s: 14}}
    - {budget: {maxUnavailable: 1}, cpu: 800m, memory: 3276Mi, name: app4, replicas: 7, shutdown: 10s, spec: {terminationGracePeriodSeconds: 30}, startup: 27s}
    - {budget: {maxUnavailable: 25%}, cpu: 1000m, memory: 4096Mi, name: app5, replicas: 1, shutdown: 1m0s, spec: {terminationGracePeriodSeconds: 60}, startup: 58s}
    - {cpu: 1000m, kind: StatefulSet, memory: 4096Mi, name: app6, replicas: 9, shutdown: 1m51s, spec: {priority: 1000, terminationGracePeriodSeconds: 111, topologySpreadConstraints: [{labelSelector: {matchLabels: {app: app6}}, maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway}]}, startup: 3m45s, volume: {csi: {driver: disk.example.com}}}
    - {cpu: 1000m, kind: Job, memory: 4096Mi, name: batch0, replicas: 0, runs: 27m52s, shutdown: 9s, spec: {terminationGracePeriodSeconds: 30}, startup: 5s}
    - {cpu: 500m, kind: Job, memory: 1536Mi, name: batch1, replicas: 0, runs: 32m19s, shutdown: 48s, spec: {priority: 1000, terminationGracePeriodSeconds: 48}, startup: 45s}
