version: 1
description: A new node with a taint that no flag names is still on its way.
duration: 20m
groups:
  - name: workers
    cpu: 4
    memory: 16Gi
    joins: {taints: ["network.example.com/not-ready:NoSchedule"], taintsFor: 60s}
workloads:
  - {name: web, cpu: 3}

# expect 1: call resize
# expect 0: call remove
# expect 1 from 110s by 130s: pod default/web-1 bound to workers-1
