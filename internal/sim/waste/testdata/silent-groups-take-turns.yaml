# Two silent groups must not take turns at failing a replacement, while a third has stock.
duration: 5h43m0s
events:
    - {at: 30m0s, replicas: 54, workload: front}
    - {at: 10m0s, replicas: 9, workload: app1}
    - {at: 1h17m0s, replicas: 1, workload: app2}
    - {at: 29m0s, replicas: 22, workload: batch0}
    - {at: 36m30s, group: std-a, set: {stock: 1}}
    - {at: 36m30s, group: std-b, set: {stock: 1}}
flags:
    - --consolidate
    - --balance-similar-node-groups
groups:
    - {boot: 2m41s, cpu: 16, labels: {pool: std}, max: 100, memory: 64Gi, min: 0, name: std-a, price: 0.73, size: 1, soldOut: silent, zone: a}
    - {boot: 2m41s, cpu: 16, labels: {pool: std}, max: 100, memory: 64Gi, min: 1, name: std-b, price: 0.73, size: 1, soldOut: silent, zone: b}
    - {boot: 2m41s, cpu: 16, labels: {pool: std}, max: 100, memory: 64Gi, min: 1, name: std-c, price: 0.73, size: 1, zone: c}
    - {boot: 1m19s, cpu: 16, labels: {pool: highmem}, max: 100, memory: 128Gi, name: highmem-a, price: 0.947, size: 1, zone: a}
    - {boot: 1m19s, cpu: 16, labels: {pool: highmem}, max: 100, memory: 128Gi, name: highmem-b, price: 0.947, size: 1, zone: b}
    - {boot: 1m19s, cpu: 16, labels: {pool: highmem}, max: 100, memory: 128Gi, name: highmem-c, price: 0.947, size: 0, zone: c}
name: play-with-seed-4857
version: 1
workloads:
    - {cpu: 250m, kind: DaemonSet, memory: 512Mi, name: agent0, startup: 8s, tolerates: ['*']}
    - {cpu: 250m, kind: DaemonSet, memory: 256Mi, name: agent1, startup: 23s, tolerates: ['*']}
    - {cpu: 250m, kind: DaemonSet, memory: 256Mi, name: agent2, startup: 5s, tolerates: ['*']}
    - {budget: {maxUnavailable: 10%}, cpu: 4800m, memory: 24575Mi, name: front, replicas: 3, shutdown: 17s, spec: {terminationGracePeriodSeconds: 30}, startup: 54s}
    - {budget: {minAvailable: 1}, cpu: 2000m, memory: 10240Mi, name: app0, shutdown: 7s, spec: {priority: 100, terminationGracePeriodSeconds: 30}, startup: 3s, traffic: {0s: 5, 8m30s: 5, 17m0s: 5}}
    - {cpu: 1000m, memory: 3072Mi, name: app1, replicas: 2, shutdown: 4m26s, spec: {terminationGracePeriodSeconds: 266}, spread: node, startup: 6s}
    - {budget: {minAvailable: 50%}, cpu: 4000m, memory: 8192Mi, name: app2, nodeSelector: {topology.kubernetes.io/zone: a}, replicas: 3, shutdown: 10s, spec: {terminationGracePeriodSeconds: 30}, startup: 30s}
    - {cpu: 3200m, memory: 9828Mi, name: app3, onePerNode: true, replicas: 4, shutdown: 3s, spec: {terminationGracePeriodSeconds: 30}, startup: 13s}
    - {cpu: 2000m, kind: Job, memory: 10240Mi, name: batch0, replicas: 0, runs: 56m0s, safeToEvict: false, shutdown: 6m18s, spec: {priority: 100000, terminationGracePeriodSeconds: 378}, startup: 1m22s}
