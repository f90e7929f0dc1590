version: 1
description: The old pods of a rollout may take longer to end than a node takes to come, so one is added at once.
duration: 15m
groups:
  - {name: a, size: 1, cpu: 8, memory: 32Gi}
workloads:
  - {name: api, cpu: 1, replicas: 6, shutdown: 10m, spec: {terminationGracePeriodSeconds: 600}}
events:
  - {at: 10m, workload: api, rollout: true}

# expect 1 by 10m5s: call resize
