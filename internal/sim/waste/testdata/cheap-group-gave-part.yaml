# A cheap group gave part of an order. Its long back-off must not hide the stock that it has shown.
duration: 8h40m15s
events:
    - {at: 42m0s, replicas: 10, workload: app0}
    - {at: 1h18m0s, replicas: 2, workload: app1}
    - {at: 21m0s, rollout: true, workload: app2}
    - {at: 1h21m0s, replicas: 30, workload: app3}
    - {at: 1h0m0s, replicas: 14, workload: app6}
    - {at: 39m0s, rollout: true, workload: app6}
    - {at: 52m0s, replicas: 36, workload: app7}
    - {at: 1h22m0s, rollout: true, workload: app7}
    - {at: 25m0s, replicas: 20, workload: app8}
    - {at: 5m0s, replicas: 31, workload: batch0}
    - {at: 1h23m0s, replicas: 73, workload: batch1}
    - {at: 28m0s, replicas: 6, workload: train}
    - {at: 1h26m0s, group: std-c, set: {rollout: true}}
    - {at: 1h43m30s, group: std-c, set: {rollout: false}}
flags:
    - --consolidate
groups:
    - {boot: 1m13s, cpu: 8, labels: {pool: std}, max: 100, memory: 32Gi, min: 1, name: std-a, price: 0.357, size: 4, zone: a}
    - {boot: 1m13s, cpu: 8, labels: {pool: std}, max: 100, memory: 32Gi, min: 0, name: std-b, price: 0.357, size: 4, soldOut: hang, stock: 4, zone: b}
    - {boot: 1m13s, cpu: 8, labels: {pool: std}, max: 100, memory: 32Gi, min: 1, name: std-c, price: 0.357, size: 4, zone: c}
    - {boot: 2m4s, cpu: 32, labels: {pool: large}, max: 15, memory: 128Gi, name: large-a, price: 1.5, size: 4, zone: a}
    - {boot: 2m4s, cpu: 32, labels: {pool: large}, max: 15, memory: 128Gi, name: large-b, price: 1.5, size: 4, soldOut: hang, stock: 5, zone: b}
    - {boot: 2m4s, cpu: 32, labels: {pool: large}, max: 15, memory: 128Gi, name: large-c, price: 1.5, size: 4, zone: c}
    - {boot: 2m22s, cpu: 8, labels: {pool: spot2}, max: 100, memory: 32Gi, name: spot2-a, price: 0.145, size: 4, zone: a}
    - {boot: 2m22s, cpu: 8, labels: {pool: spot2}, max: 100, memory: 32Gi, name: spot2-b, price: 0.145, size: 4, soldOut: hang, stock: 4, zone: b}
    - {boot: 2m22s, cpu: 8, labels: {pool: spot2}, max: 100, memory: 32Gi, name: spot2-c, price: 0.145, size: 4, zone: c}
    - {boot: 6m42s, cpu: 8, max: 30, memory: 32Gi, name: l4, price: 0.85, resources: {nvidia.com/gpu: 1}, size: 0, taints: ['nvidia.com/gpu=present:NoSchedule'], zone: a}
    - {boot: 6m42s, cpu: 12, max: 30, memory: 85Gi, name: a100, price: 3.67, resources: {nvidia.com/gpu: 1}, size: 0, taints: ['nvidia.com/gpu=present:NoSchedule'], zone: a}
name: play-with-seed-6925
version: 1
workloads:
    - {cpu: 2000m, memory: 6144Mi, name: app0, replicas: 29, shutdown: 2s, spec: {priority: 100000, terminationGracePeriodSeconds: 30}, startup: 6s}
    - {cpu: 500m, kind: StatefulSet, memory: 2048Mi, name: app1, replicas: 9, shutdown: 53s, spec: {terminationGracePeriodSeconds: 53}, startup: 21s, volume: {csi: {driver: disk.example.com}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [a]}]}]}}}}
    - {cpu: 500m, memory: 1536Mi, name: app2, replicas: 97, shutdown: 37s, spec: {priority: 1000, terminationGracePeriodSeconds: 37}, startup: 22s}
    - {budget: {maxUnavailable: 25%}, cpu: 500m, memory: 2560Mi, name: app3, replicas: 9, shutdown: 9s, spec: {terminationGracePeriodSeconds: 30}, spread: node, startup: 7s}
    - {cpu: 3200m, memory: 9828Mi, name: app4, nodeSelector: {topology.kubernetes.io/zone: b}, shutdown: 1s, spec: {priority: 1000, terminationGracePeriodSeconds: 30}, startup: 5s, traffic: {0s: 6, 16m0s: 15, 32m0s: 15}}
    - {cpu: 1600m, kind: StatefulSet, memory: 8190Mi, name: app5, replicas: 9, shutdown: 5s, spec: {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: app0}}, topologyKey: topology.kubernetes.io/zone}]}}, terminationGracePeriodSeconds: 30}, startup: 5s, volume: {csi: {driver: disk.example.com}}}
    - {budget: {minAvailable: 50%}, cpu: 1600m, memory: 3276Mi, name: app6, replicas: 2, shutdown: 8s, spec: {terminationGracePeriodSeconds: 30}, startup: 48s}
    - {budget: {maxUnavailable: 25%}, cpu: 1000m, memory: 5120Mi, name: app7, replicas: 4, shutdown: 1s, spec: {priority: -5, terminationGracePeriodSeconds: 30}, startup: 18s}
    - {cpu: 1000m, memory: 4096Mi, name: app8, replicas: 57, shutdown: 4s, spec: {terminationGracePeriodSeconds: 30}, startup: 4s}
    - {budget: {maxUnavailable: 1}, cpu: 2000m, memory: 8192Mi, name: app9, shutdown: 1m52s, spec: {priority: 100, terminationGracePeriodSeconds: 112}, startup: 5m50s, traffic: {0s: 10, 6m30s: 10, 13m0s: 10}}
    - {cpu: 4400m, kind: Job, memory: 9010Mi, name: batch0, replicas: 0, runs: 31m8s, safeToEvict: false, shutdown: 2s, spec: {terminationGracePeriodSeconds: 30}, startup: 11s}
    - {cpu: 2000m, kind: Job, memory: 4096Mi, name: batch1, replicas: 0, runs: 37m6s, shutdown: 6s, spec: {terminationGracePeriodSeconds: 30}, startup: 33s}
    - {cpu: 4000m, kind: Job, memory: 12288Mi, name: train, replicas: 0, resources: {nvidia.com/gpu: 1}, runs: 19m2s, shutdown: 44s, spec: {terminationGracePeriodSeconds: 44}, startup: 58s, tolerates: [nvidia.com/gpu]}
