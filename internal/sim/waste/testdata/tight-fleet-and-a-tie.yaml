# A tight replacement must not be dropped over one tie-break once its new node has come.
duration: 9h45m15s
events:
    - {at: 1h20m0s, rollout: true, workload: app2}
    - {at: 1h27m0s, rollout: true, workload: app3}
    - {at: 53m0s, rollout: true, workload: app5}
    - {at: 7m0s, replicas: 9, workload: app8}
    - {at: 22m0s, replicas: 9, workload: app9}
    - {at: 1h15m0s, rollout: true, workload: app9}
    - {at: 56m0s, replicas: 2, workload: app11}
    - {at: 16m0s, rollout: true, workload: app11}
    - {at: 9m0s, replicas: 12, workload: app12}
    - {at: 40m0s, replicas: 104, workload: batch0}
flags:
    - --consolidate
    - --balance-similar-node-groups
groups:
    - {boot: 54s, cpu: 4, labels: {pool: std}, max: 100, memory: 16Gi, min: 1, name: std-a, price: 0.176, size: 4, zone: a}
    - {boot: 54s, cpu: 4, labels: {pool: std}, max: 100, memory: 16Gi, min: 1, name: std-b, price: 0.176, size: 4, zone: b}
    - {boot: 54s, cpu: 4, labels: {pool: std}, max: 100, memory: 16Gi, min: 1, name: std-c, price: 0.176, size: 4, zone: c}
    - {boot: 1m21s, cpu: 4, labels: {pool: spot}, max: 100, memory: 16Gi, name: spot-a, price: 0.063, size: 4, soldOut: silent, stock: 5, zone: a}
    - {boot: 1m21s, cpu: 4, labels: {pool: spot}, max: 100, memory: 16Gi, name: spot-b, price: 0.063, size: 4, soldOut: silent, stock: 4, zone: b}
    - {boot: 1m21s, cpu: 4, labels: {pool: spot}, max: 100, memory: 16Gi, name: spot-c, price: 0.063, size: 4, soldOut: silent, stock: 5, zone: c}
    - {boot: 1m52s, cpu: 8, labels: {pool: highcpu}, max: 100, memory: 16Gi, name: highcpu-a, price: 0.309, size: 4, soldOut: silent, stock: 7, zone: a}
    - {boot: 1m52s, cpu: 8, labels: {pool: highcpu}, max: 100, memory: 16Gi, name: highcpu-b, price: 0.309, size: 4, soldOut: silent, stock: 5, zone: b}
    - {boot: 1m52s, cpu: 8, labels: {pool: highcpu}, max: 100, memory: 16Gi, name: highcpu-c, price: 0.309, size: 3, soldOut: silent, stock: 3, zone: c}
name: play-with-seed-5522
version: 1
workloads:
    - {cpu: 100m, kind: DaemonSet, memory: 256Mi, name: agent0, startup: 34s, tolerates: ['*']}
    - {cpu: 250m, kind: DaemonSet, memory: 256Mi, name: agent1, startup: 45s, tolerates: ['*']}
    - {cpu: 100m, kind: DaemonSet, memory: 512Mi, name: agent2, startup: 2s, tolerates: ['*']}
    - {cpu: 250m, memory: 512Mi, name: app0, shutdown: 2s, spec: {terminationGracePeriodSeconds: 30}, spread: zone, startup: 16s, traffic: {0s: 4, 1h30m0s: 21, 45m0s: 21}}
    - {budget: {maxUnavailable: 25%}, cpu: 250m, memory: 1024Mi, name: app1, shutdown: 53s, spec: {priority: 1000, terminationGracePeriodSeconds: 53}, spread: zone, startup: 1m13s, traffic: {0s: 3, 6m30s: 26, 13m0s: 26}}
    - {budget: {maxUnavailable: 1}, cpu: 250m, memory: 256Mi, name: app2, replicas: 35, shutdown: 9s, spec: {priority: 100000, terminationGracePeriodSeconds: 30}, spread: zone, startup: 15s}
    - {cpu: 800m, kind: StatefulSet, memory: 1638Mi, name: app3, shutdown: 1s, spec: {terminationGracePeriodSeconds: 30}, startup: 18s, traffic: {0s: 8, 11m30s: 8, 23m0s: 1}, volume: {csi: {driver: disk.example.com}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [c]}]}]}}}}
    - {cpu: 500m, memory: 512Mi, name: app4, shutdown: 8m0s, spec: {terminationGracePeriodSeconds: 480}, startup: 41s, traffic: {0s: 23, 19m30s: 23, 39m0s: 23}}
    - {budget: {maxUnavailable: 1}, cpu: 120m, memory: 244Mi, name: app5, nodeSelector: {topology.kubernetes.io/zone: b}, replicas: 76, shutdown: 56s, spec: {terminationGracePeriodSeconds: 56}, startup: 6s}
    - {budget: {maxUnavailable: 1}, cpu: 800m, memory: 819Mi, name: app6, shutdown: 58s, spec: {priority: -5, terminationGracePeriodSeconds: 58}, startup: 56s, traffic: {0s: 6, 1h17m0s: 6, 38m30s: 6}}
    - {budget: {maxUnavailable: 25%}, cpu: 500m, memory: 2048Mi, name: app7, shutdown: 2s, spec: {terminationGracePeriodSeconds: 30}, spread: zone, startup: 27s, traffic: {0s: 9, 10m0s: 23, 20m0s: 23}}
    - {budget: {minAvailable: 1}, cpu: 800m, memory: 4095Mi, name: app8, replicas: 3, shutdown: 3s, spec: {affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{podAffinityTerm: {labelSelector: {matchLabels: {app: app8}}, topologyKey: kubernetes.io/hostname}, weight: 100}]}}, priority: -5, terminationGracePeriodSeconds: 30}, startup: 5s}
    - {cpu: 250m, kind: StatefulSet, memory: 768Mi, name: app9, replicas: 4, shutdown: 9m52s, spec: {terminationGracePeriodSeconds: 592}, startup: 4m51s, volume: {csi: {driver: disk.example.com}}}
    - {cpu: 250m, memory: 256Mi, name: app10, replicas: 13, shutdown: 24s, spec: {priority: 100, terminationGracePeriodSeconds: 30, topologySpreadConstraints: [{labelSelector: {matchLabels: {app: app10}}, maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway}]}, startup: 12s}
    - {budget: {minAvailable: 50%}, cpu: 500m, kind: StatefulSet, memory: 1536Mi, name: app11, replicas: 9, shutdown: 8s, spec: {terminationGracePeriodSeconds: 30}, startup: 5s, volume: {csi: {driver: disk.example.com}}}
    - {cpu: 1000m, memory: 2048Mi, name: app12, onePerNode: true, replicas: 5, shutdown: 17s, spec: {terminationGracePeriodSeconds: 30}, startup: 5s}
    - {cpu: 1000m, kind: StatefulSet, memory: 2048Mi, name: app13, shutdown: 1m0s, spec: {terminationGracePeriodSeconds: 60}, startup: 5s, traffic: {0s: 9, 2m30s: 9, 5m0s: 9}, volume: {csi: {driver: disk.example.com}}}
    - {budget: {maxUnavailable: 25%}, cpu: 500m, memory: 1536Mi, name: app14, replicas: 8, shutdown: 50s, spec: {terminationGracePeriodSeconds: 50}, spread: zone, startup: 19s}
    - {cpu: 500m, kind: Job, memory: 1536Mi, name: batch0, replicas: 0, runs: 10m5s, shutdown: 1m8s, spec: {terminationGracePeriodSeconds: 68}, startup: 2m5s}
