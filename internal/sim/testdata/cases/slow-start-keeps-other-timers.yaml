version: 1
description: workers-2 becomes unneeded later than workers-1, and its timer runs on while the PDB recovers.
duration: 30m
groups:
  - {name: workers, size: 3, cpu: 8, memory: 32Gi}
workloads:
  - {name: base, cpu: 5, nodes: [workers-3]}
  - {name: brief, cpu: 5, nodes: [workers-2]}
  - {name: java, replicas: 2, cpu: 1, startup: 8m, budget: {maxUnavailable: 1}, nodes: [workers-1, workers-2]}
events:
  - {at: 5m, workload: brief, replicas: 0}

# expect 1 by 20m: call remove workers-2
# expect 0: .*EvictionTimedOut
