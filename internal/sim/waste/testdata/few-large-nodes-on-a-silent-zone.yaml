# Only two nodes depend on a zone that is sold out, but they are large.
duration: 6h1m30s
events:
    - {at: 19m0s, replicas: 37, workload: front}
    - {at: 36m0s, replicas: 7, workload: app0}
    - {at: 29m0s, replicas: 4, workload: app1}
    - {at: 1h16m0s, replicas: 3, workload: batch0}
    - {at: 11m30s, group: std-c, set: {stock: 1}}
    - {at: 11m30s, group: small-c, set: {stock: 0}}
    - {at: 11m30s, group: large-c, set: {stock: 0}}
flags:
    - --consolidate
    - --scale-down-utilization-threshold=0.65
    - --expander=least-waste
groups:
    - {boot: 50s, cpu: 4, labels: {pool: std}, max: 100, memory: 16Gi, min: 0, name: std-a, price: 0.175, size: 1, zone: a}
    - {boot: 50s, cpu: 4, labels: {pool: std}, max: 100, memory: 16Gi, min: 1, name: std-b, price: 0.175, size: 1, zone: b}
    - {boot: 50s, cpu: 4, labels: {pool: std}, max: 100, memory: 16Gi, min: 1, name: std-c, price: 0.175, size: 1, soldOut: hang, zone: c}
    - {boot: 37s, cpu: 2, labels: {pool: small}, max: 100, memory: 8Gi, name: small-a, price: 0.089, size: 1, zone: a}
    - {boot: 37s, cpu: 2, labels: {pool: small}, max: 100, memory: 8Gi, name: small-b, price: 0.089, size: 1, zone: b}
    - {boot: 37s, cpu: 2, labels: {pool: small}, max: 100, memory: 8Gi, name: small-c, price: 0.089, size: 0, soldOut: hang, zone: c}
    - {boot: 50s, cpu: 16, labels: {pool: large}, max: 100, memory: 64Gi, name: large-a, price: 0.766, size: 0, zone: a}
    - {boot: 50s, cpu: 16, labels: {pool: large}, max: 100, memory: 64Gi, name: large-b, price: 0.766, size: 0, zone: b}
    - {boot: 50s, cpu: 16, labels: {pool: large}, max: 100, memory: 64Gi, name: large-c, price: 0.766, size: 0, soldOut: hang, zone: c}
name: play-with-seed-7035
version: 1
workloads:
    - {cpu: 250m, kind: DaemonSet, memory: 256Mi, name: agent0, startup: 15s, tolerates: ['*']}
    - {cpu: 250m, kind: DaemonSet, memory: 256Mi, name: agent1, startup: 3s, tolerates: ['*']}
    - {cpu: 1200m, memory: 6140Mi, name: front, replicas: 3, shutdown: 1s, spec: {terminationGracePeriodSeconds: 30}, spread: zone, startup: 41s}
    - {cpu: 250m, memory: 1024Mi, name: app0, replicas: 2, shutdown: 13s, spec: {terminationGracePeriodSeconds: 30}, spread: node, startup: 12s}
    - {budget: {maxUnavailable: 25%}, cpu: 800m, memory: 3276Mi, name: app1, replicas: 1, shutdown: 3s, spec: {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: app0}}, topologyKey: topology.kubernetes.io/zone}]}}, terminationGracePeriodSeconds: 30}, startup: 25s}
    - {cpu: 2200m, kind: Job, memory: 4504Mi, name: batch0, replicas: 0, runs: 53m16s, safeToEvict: false, shutdown: 47s, spec: {terminationGracePeriodSeconds: 47}, startup: 46s}
