version: 1
description: A pod that keeps its own replacement out of the zone is not released.
duration: 30m
flags: [--replace-pods-first]
groups:
  - {name: workers, size: 2, cpu: 8, memory: 32Gi, zone: a}
workloads:
  - {name: base, cpu: 5, nodes: [workers-2]}
  - name: web
    cpu: 500m
    nodes: [workers-1]
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: web}}}

# expect 0: call (release|evict|remove)
# expect some at 20m: node workers-1 keep .*replacement must start first
