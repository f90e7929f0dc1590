# Machines on order for a GPU pod must not hold up the replacement of other nodes.
duration: 5h48m30s
events:
    - {at: 1h8m0s, replicas: 55, workload: front}
    - {at: 1h43m0s, replicas: 6, workload: front}
    - {at: 1m0s, replicas: 22, workload: batch0}
    - {at: 58m0s, replicas: 13, workload: batch1}
    - {at: 1h14m0s, replicas: 1, workload: infer}
    - {at: 10m0s, group: small-a, set: {stock: 1}}
    - {at: 10m0s, group: small-b, set: {stock: 4}}
    - {at: 10m0s, group: small-c, set: {stock: 3}}
    - {at: 10m0s, group: spot2-a, set: {stock: 1}}
    - {at: 10m0s, group: spot2-b, set: {stock: 3}}
    - {at: 10m0s, group: spot2-c, set: {stock: 0}}
    - {at: 10m0s, group: l4, set: {stock: 0}}
    - {at: 10m0s, group: l4x4, set: {stock: 0}}
flags:
    - --consolidate
    - --balance-similar-node-groups
    - --expander=least-waste
groups:
    - {boot: 58s, cpu: 8, labels: {pool: std}, max: 100, memory: 32Gi, min: 1, name: std-a, price: 0.362, size: 1, zone: a}
    - {boot: 58s, cpu: 8, labels: {pool: std}, max: 100, memory: 32Gi, min: 1, name: std-b, price: 0.362, size: 1, zone: b}
    - {boot: 58s, cpu: 8, labels: {pool: std}, max: 100, memory: 32Gi, min: 0, name: std-c, price: 0.362, size: 1, zone: c}
    - {boot: 1m37s, cpu: 4, labels: {pool: small}, max: 3, memory: 16Gi, name: small-a, price: 0.187, size: 1, soldOut: fail, zone: a}
    - {boot: 1m37s, cpu: 4, labels: {pool: small}, max: 3, memory: 16Gi, name: small-b, price: 0.187, size: 1, soldOut: fail, zone: b}
    - {boot: 1m37s, cpu: 4, labels: {pool: small}, max: 3, memory: 16Gi, name: small-c, price: 0.187, size: 0, soldOut: fail, zone: c}
    - {boot: 1m26s, cpu: 8, labels: {pool: spot2}, max: 100, memory: 32Gi, name: spot2-a, price: 0.145, size: 0, soldOut: hang, zone: a}
    - {boot: 1m26s, cpu: 8, labels: {pool: spot2}, max: 100, memory: 32Gi, name: spot2-b, price: 0.145, size: 0, soldOut: refuse, zone: b}
    - {boot: 1m26s, cpu: 8, labels: {pool: spot2}, max: 100, memory: 32Gi, name: spot2-c, price: 0.145, size: 0, soldOut: refuse, zone: c}
    - {boot: 4m48s, cpu: 8, max: 30, memory: 32Gi, name: l4, price: 0.85, resources: {nvidia.com/gpu: 1}, size: 0, soldOut: silent, taints: ['nvidia.com/gpu=present:NoSchedule'], zone: a}
    - {boot: 4m48s, cpu: 48, max: 30, memory: 192Gi, name: l4x4, price: 4, resources: {nvidia.com/gpu: 4}, size: 0, soldOut: silent, taints: ['nvidia.com/gpu=present:NoSchedule'], zone: a}
name: seed-8543
version: 1
workloads:
    - {budget: {maxUnavailable: 10%}, cpu: 1000m, memory: 3072Mi, name: front, replicas: 3, shutdown: 1s, spec: {terminationGracePeriodSeconds: 30}, startup: 4s}
    - {cpu: 500m, kind: StatefulSet, memory: 1536Mi, name: app0, replicas: 8, shutdown: 57s, spec: {affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{podAffinityTerm: {labelSelector: {matchLabels: {app: app0}}, topologyKey: kubernetes.io/hostname}, weight: 100}]}}, terminationGracePeriodSeconds: 57}, startup: 18s, volume: {csi: {driver: disk.example.com}}}
    - {budget: {minAvailable: 1}, cpu: 3200m, memory: 6552Mi, name: app1, replicas: 1, shutdown: 25s, spec: {terminationGracePeriodSeconds: 30}, spread: zone, startup: 36s}
    - {budget: {minAvailable: 50%}, cpu: 1600m, memory: 8190Mi, name: app2, replicas: 1, shutdown: 17s, spec: {terminationGracePeriodSeconds: 30}, spread: zone, startup: 11s}
    - {cpu: 1000m, memory: 5120Mi, name: app3, nodeSelector: {pool: std}, replicas: 1, safeToEvict: false, shutdown: 22s, spec: {priority: 100, terminationGracePeriodSeconds: 30}, startup: 16s}
    - {budget: {minAvailable: 50%}, cpu: 500m, memory: 2560Mi, name: app4, replicas: 5, shutdown: 56s, spec: {terminationGracePeriodSeconds: 56}, spread: zone, startup: 4s}
    - {budget: {maxUnavailable: 1}, cpu: 3200m, kind: StatefulSet, memory: 13104Mi, name: app5, replicas: 1, shutdown: 6s, spec: {terminationGracePeriodSeconds: 30, topologySpreadConstraints: [{labelSelector: {matchLabels: {app: app5}}, maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway}]}, startup: 6s, volume: {csi: {driver: disk.example.com}}}
    - {cpu: 240m, memory: 735Mi, name: app6, onePerNode: true, replicas: 6, shutdown: 27s, spec: {terminationGracePeriodSeconds: 30}, startup: 21s}
    - {cpu: 1000m, kind: Job, memory: 1024Mi, name: batch0, replicas: 0, runs: 35m41s, safeToEvict: false, shutdown: 4s, spec: {terminationGracePeriodSeconds: 30}, startup: 12s}
    - {cpu: 2000m, kind: Job, memory: 4096Mi, name: batch1, replicas: 0, runs: 11m13s, shutdown: 2s, spec: {terminationGracePeriodSeconds: 30}, startup: 17s}
    - {cpu: 2000m, memory: 4096Mi, name: infer, replicas: 0, resources: {nvidia.com/gpu: 1}, shutdown: 6s, spec: {terminationGracePeriodSeconds: 30}, startup: 4s, tolerates: [nvidia.com/gpu]}
