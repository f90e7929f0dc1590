version: 1
description: Where the user has DaemonSets count, the node stays and they are named as the cause.
duration: 30m
flags: [--ignore-daemonsets-utilization=false]
groups:
  - {name: workers, min: 1, size: 2, cpu: 1, memory: 4Gi}
workloads:
  - {name: agent, kind: DaemonSet, cpu: 630m}

# expect 0: call
# expect 2 at 30m: node workers-. keep .*DaemonSetsAboveThreshold.*--ignore-daemonsets-utilization
