version: 1
description: A group whose server type is gone is left alone, and the others work.
duration: 30m
groups:
  - {name: old, size: 2, cpu: 1, memory: 2Gi, fault: the cloud no longer lists server type cx11}
  - {name: new, cpu: 4, memory: 16Gi}
workloads:
  - {name: web, cpu: 3}

# expect 1: call resize
# expect 1 by 10s: call resize new from 0 to 1
# expect 0: call (remove|update old)
# expect 1 at 30m: group old target 2 nodes 2 .*cx11
# expect 1 at 30m: group new .*Healthy
# expect 2 at 30m: node old-. keep .*cx11
