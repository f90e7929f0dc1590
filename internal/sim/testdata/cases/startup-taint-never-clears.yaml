version: 1
description: A new node that keeps its taint is a failed purchase once the provision time is up.
duration: 20m
groups:
  - name: workers
    cpu: 4
    memory: 16Gi
    joins: {taints: ["network.example.com/not-ready:NoSchedule"], taintsFor: never}
workloads:
  - {name: web, cpu: 3}

# expect 1 by 14m59s: call resize
# expect 0 by 14m59s: call remove
# expect 1 from 15m by 17m: call remove workers-1
# expect some from 15m by 17m: record .*network.example.com/not-ready
# expect 1 at 17m: group workers .*Backoff.*network.example.com/not-ready
