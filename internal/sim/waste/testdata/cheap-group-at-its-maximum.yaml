# The first fleet drops a spot node, whose group was at its maximum. A new one must then replace a dearer node.
duration: 4h39m0s
events:
    - {at: 40m0s, replicas: 15, workload: front}
flags:
    - --consolidate
groups:
    - {boot: 3m6s, cpu: 4, labels: {pool: std}, max: 100, memory: 16Gi, min: 0, name: std-a, price: 0.191, size: 1, zone: a}
    - {boot: 3m6s, cpu: 4, labels: {pool: std}, max: 100, memory: 16Gi, min: 1, name: std-b, price: 0.191, size: 1, zone: b}
    - {boot: 3m6s, cpu: 4, labels: {pool: std}, max: 100, memory: 16Gi, min: 0, name: std-c, price: 0.191, size: 1, zone: c}
    - {boot: 2m53s, cpu: 4, labels: {pool: spot}, max: 1, memory: 16Gi, name: spot-a, price: 0.063, size: 1, zone: a}
    - {boot: 2m53s, cpu: 4, labels: {pool: spot}, max: 1, memory: 16Gi, name: spot-b, price: 0.063, size: 1, zone: b}
    - {boot: 2m53s, cpu: 4, labels: {pool: spot}, max: 1, memory: 16Gi, name: spot-c, price: 0.063, size: 0, zone: c}
name: seed-2101
version: 1
workloads:
    - {cpu: 800m, memory: 1638Mi, name: front, replicas: 3, shutdown: 57s, spec: {terminationGracePeriodSeconds: 57}, spread: zone, startup: 10s}
    - {budget: {minAvailable: 1}, cpu: 1000m, memory: 2048Mi, name: app0, onePerNode: true, replicas: 1, shutdown: 8s, spec: {priority: 1000, terminationGracePeriodSeconds: 30}, startup: 14s}
    - {cpu: 800m, memory: 1638Mi, name: app1, replicas: 1, shutdown: 1s, spec: {priority: 100000, terminationGracePeriodSeconds: 30, topologySpreadConstraints: [{labelSelector: {matchLabels: {app: app1}}, maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway}]}, startup: 42s}
    - {cpu: 500m, memory: 512Mi, name: app2, shutdown: 58s, spec: {terminationGracePeriodSeconds: 58}, startup: 5s, traffic: {0s: 1, 25m30s: 2, 51m0s: 2}}
    - {cpu: 250m, kind: StatefulSet, memory: 1024Mi, name: app3, replicas: 4, shutdown: 24s, spec: {affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{podAffinityTerm: {labelSelector: {matchLabels: {app: app3}}, topologyKey: kubernetes.io/hostname}, weight: 100}]}}, terminationGracePeriodSeconds: 30}, startup: 1m52s, volume: {csi: {driver: disk.example.com}}}
