version: 1
description: >-
  The replacement of solo must wait for the old pod to leave the zone. That holds the other drain, and does not fail it.
duration: 30m
groups:
  - {name: workers, size: 3, cpu: 8, memory: 32Gi, zone: a}
workloads:
  - {name: base, cpu: 5, nodes: [workers-3]}
  - name: solo
    cpu: 1
    shutdown: 6m
    nodes: [workers-1]
    spec:
      terminationGracePeriodSeconds: 600
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: solo}}}
  - {name: web, replicas: 2, cpu: 500m, budget: {maxUnavailable: 1}, nodes: [workers-2, workers-2]}

# expect 2 by 19m: call remove
# expect 0: .*EvictionTimedOut
