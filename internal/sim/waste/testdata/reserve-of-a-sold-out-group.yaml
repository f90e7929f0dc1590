# Each retry of a silent group must not bring a further order for the burst's reserve.
duration: 5h35m30s
events:
    - {at: 1h7m0s, replicas: 186, workload: front}
    - {at: 1h27m0s, replicas: 3, workload: app1}
    - {at: 7m0s, replicas: 65, workload: app2}
    - {at: 40m0s, rollout: true, workload: app6}
    - {at: 33m0s, replicas: 2, workload: app7}
    - {at: 38m0s, replicas: 18, workload: app8}
    - {at: 41m0s, replicas: 15, workload: batch0}
flags:
    - --scale-down-utilization-threshold=0.65
groups:
    - {boot: 3m35s, cpu: 16, labels: {pool: std}, max: 100, memory: 64Gi, min: 0, name: std-a, price: 0.739, size: 18, soldOut: refuse, stock: 18, zone: a}
    - {boot: 1m59s, cpu: 32, labels: {pool: highcpu}, max: 100, memory: 64Gi, name: highcpu-a, price: 1.17, size: 0, soldOut: silent, stock: 3, zone: a}
name: play-with-seed-8090
version: 1
workloads:
    - {cpu: 100m, kind: DaemonSet, memory: 256Mi, name: agent0, startup: 12s, tolerates: ['*']}
    - {cpu: 50m, kind: DaemonSet, memory: 256Mi, name: agent1, startup: 31s, tolerates: ['*']}
    - {cpu: 100m, kind: DaemonSet, memory: 512Mi, name: agent2, startup: 24s, tolerates: ['*']}
    - {budget: {maxUnavailable: 10%}, cpu: 4800m, memory: 4915Mi, name: front, replicas: 1, shutdown: 4s, spec: {terminationGracePeriodSeconds: 30}, spread: zone, startup: 5s}
    - {budget: {minAvailable: 50%}, cpu: 1000m, memory: 4096Mi, name: app0, onePerNode: true, replicas: 26, shutdown: 1s, spec: {terminationGracePeriodSeconds: 30}, startup: 54s}
    - {budget: {maxUnavailable: 1}, cpu: 3200m, memory: 16380Mi, name: app1, replicas: 7, shutdown: 3s, spec: {terminationGracePeriodSeconds: 30}, spread: zone, startup: 4s}
    - {cpu: 480m, memory: 2455Mi, name: app2, replicas: 20, shutdown: 29s, spec: {terminationGracePeriodSeconds: 30}, startup: 19s}
    - {cpu: 1000m, memory: 2048Mi, name: app3, replicas: 35, shutdown: 37s, spec: {affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{podAffinityTerm: {labelSelector: {matchLabels: {app: app3}}, topologyKey: kubernetes.io/hostname}, weight: 100}]}}, terminationGracePeriodSeconds: 37}, startup: 16s}
    - {budget: {maxUnavailable: 1}, cpu: 480m, kind: StatefulSet, memory: 1964Mi, name: app4, replicas: 9, shutdown: 15s, spec: {terminationGracePeriodSeconds: 30}, startup: 7s, volume: {csi: {driver: disk.example.com}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [a]}]}]}}}}
    - {budget: {minAvailable: 50%}, cpu: 1000m, memory: 4096Mi, name: app5, shutdown: 3s, spec: {priority: 1000, terminationGracePeriodSeconds: 30}, startup: 6s, traffic: {0s: 3, 1h29m0s: 13, 44m30s: 13}}
    - {budget: {minAvailable: 50%}, cpu: 1000m, memory: 1024Mi, name: app6, shutdown: 36s, spec: {terminationGracePeriodSeconds: 36}, startup: 15s, traffic: {0s: 9, 11m0s: 9, 22m0s: 1}}
    - {cpu: 2000m, memory: 2048Mi, name: app7, nodeSelector: {pool: std}, replicas: 9, shutdown: 52s, spec: {priority: -5, terminationGracePeriodSeconds: 52}, startup: 48s}
    - {cpu: 1000m, memory: 3072Mi, name: app8, nodeSelector: {topology.kubernetes.io/zone: a}, replicas: 6, shutdown: 33s, spec: {terminationGracePeriodSeconds: 33}, startup: 10s}
    - {budget: {maxUnavailable: 25%}, cpu: 6400m, memory: 13106Mi, name: app9, replicas: 1, shutdown: 2m10s, spec: {terminationGracePeriodSeconds: 130}, startup: 38s}
    - {budget: {maxUnavailable: 1}, cpu: 1000m, kind: StatefulSet, memory: 3072Mi, name: app10, replicas: 9, shutdown: 26s, spec: {terminationGracePeriodSeconds: 30}, startup: 6s, volume: {csi: {driver: disk.example.com}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [a]}]}]}}}}
    - {cpu: 2000m, memory: 4096Mi, name: app11, shutdown: 11s, spec: {terminationGracePeriodSeconds: 30}, startup: 56s, traffic: {0s: 12, 1h30m0s: 1, 45m0s: 12}}
    - {cpu: 8800m, kind: Job, memory: 45055Mi, name: batch0, replicas: 0, runs: 14m1s, shutdown: 2s, spec: {terminationGracePeriodSeconds: 30}, startup: 18s}
