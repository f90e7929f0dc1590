version: 1
description: A node above the threshold goes if no pod has to move.
duration: 30m
groups:
  - {name: workers, min: 1, size: 2, cpu: 1, memory: 4Gi}
workloads:
  - {name: agent, kind: DaemonSet, cpu: 630m}

# expect 1: call remove
# expect 1 from 10m by 10m30s: call remove workers-.$
