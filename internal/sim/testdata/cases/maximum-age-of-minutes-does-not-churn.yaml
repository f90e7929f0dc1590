version: 1
description: A new node that expires in its first hour backs its group off, so that a slip of the unit is no endless run.
duration: 3h
flags: [--max-node-age=5m]
groups:
  - {name: workers, size: 2, cpu: 4, memory: 16Gi}
workloads:
  - {name: web, replicas: 2, cpu: 3}

# expect some at 30m: node .* is to be replaced too
# expect 0 from 15m by 1h: call resize
# expect 0 from 90m: call resize
