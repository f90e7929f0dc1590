version: 1
description: A window in which no new node could boot buys none, and the verdict says how long it would have to be.
duration: 3h
flags: [--max-node-age=20h, "--disrupt-only-during=02:00-02:03"]
groups:
  - {name: workers, size: 2, cpu: 4, memory: 16Gi, boot: 5m}
workloads:
  - {name: web, replicas: 2, cpu: 3}

# expect some at 2h30s: node workers-1 keep .*for a new node and a drain, which need
# expect 0: call
