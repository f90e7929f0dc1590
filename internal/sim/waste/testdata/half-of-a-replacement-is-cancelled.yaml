# Two nodes give way to one. If the recheck refuses one of the drains, the other is swapped back and forth for ever.
duration: 5h14m0s
events:
    - {at: 9m0s, replicas: 12, workload: front}
    - {at: 45m0s, replicas: 2, workload: app5}
    - {at: 20m0s, replicas: 11, workload: batch0}
    - {at: 27m0s, group: std-a, set: {stock: 3}}
    - {at: 27m0s, group: std-b, set: {stock: 3}}
    - {at: 27m0s, group: spot2-a, set: {stock: 1}}
flags:
    - --consolidate
groups:
    - {boot: 3m20s, cpu: 8, labels: {pool: std}, max: 100, memory: 32Gi, min: 1, name: std-a, price: 0.384, size: 2, soldOut: fail, zone: a}
    - {boot: 3m20s, cpu: 8, labels: {pool: std}, max: 100, memory: 32Gi, min: 0, name: std-b, price: 0.384, size: 2, soldOut: fail, zone: b}
    - {boot: 3m20s, cpu: 8, labels: {pool: std}, max: 100, memory: 32Gi, min: 1, name: std-c, price: 0.384, size: 1, zone: c}
    - {boot: 1m10s, cpu: 8, labels: {pool: spot2}, max: 1, memory: 32Gi, name: spot2-a, price: 0.144, size: 0, soldOut: fail, zone: a}
    - {boot: 1m10s, cpu: 8, labels: {pool: spot2}, max: 1, memory: 32Gi, name: spot2-b, price: 0.144, size: 0, zone: b}
    - {boot: 1m10s, cpu: 8, labels: {pool: spot2}, max: 1, memory: 32Gi, name: spot2-c, price: 0.144, size: 0, zone: c}
name: play-with-seed-4042
version: 1
workloads:
    - {cpu: 100m, kind: DaemonSet, memory: 512Mi, name: agent0, startup: 4s, tolerates: ['*']}
    - {cpu: 250m, kind: DaemonSet, memory: 256Mi, name: agent1, startup: 10s, tolerates: ['*']}
    - {cpu: 2400m, memory: 4914Mi, name: front, replicas: 3, shutdown: 28s, spec: {terminationGracePeriodSeconds: 30}, spread: zone, startup: 5s}
    - {budget: {maxUnavailable: 1}, cpu: 500m, kind: StatefulSet, memory: 2560Mi, name: app0, onePerNode: true, shutdown: 2s, spec: {priority: 100000, terminationGracePeriodSeconds: 30}, startup: 18s, traffic: {0s: 2, 3m0s: 2, 6m0s: 1}, volume: {csi: {driver: disk.example.com}}}
    - {cpu: 1000m, memory: 1024Mi, name: app1, onePerNode: true, replicas: 1, shutdown: 6s, spec: {priority: 100000, terminationGracePeriodSeconds: 30}, startup: 6s}
    - {cpu: 1600m, kind: StatefulSet, memory: 3276Mi, name: app2, replicas: 1, shutdown: 44s, spec: {priority: 100, terminationGracePeriodSeconds: 44}, startup: 6s, volume: {csi: {driver: disk.example.com}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [c]}]}]}}}}
    - {budget: {minAvailable: 1}, cpu: 1000m, memory: 1024Mi, name: app3, shutdown: 15s, spec: {terminationGracePeriodSeconds: 30}, spread: zone, startup: 9s, traffic: {0s: 1, 21m0s: 1, 42m0s: 1}}
    - {cpu: 3200m, kind: StatefulSet, memory: 9828Mi, name: app4, replicas: 1, shutdown: 44s, spec: {terminationGracePeriodSeconds: 44}, startup: 6m29s, volume: {csi: {driver: disk.example.com}}}
    - {budget: {maxUnavailable: 1}, cpu: 1000m, memory: 4096Mi, name: app5, replicas: 1, shutdown: 41s, spec: {terminationGracePeriodSeconds: 41}, spread: zone, startup: 12s}
    - {cpu: 1000m, kind: Job, memory: 2048Mi, name: batch0, replicas: 0, runs: 44m21s, safeToEvict: false, shutdown: 17s, spec: {terminationGracePeriodSeconds: 30}, startup: 3s}
