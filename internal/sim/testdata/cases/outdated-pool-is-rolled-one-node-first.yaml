version: 1
description: A new image is tried on one node, and then replaces the others one at a time, with no pod left waiting.
duration: 60m
flags: [--replace-outdated-nodes]
groups:
  - {name: workers, size: 4, cpu: 4, memory: 16Gi, image: v1, deletion: 30s}
  - {name: cheap, cpu: 4, memory: 16Gi, price: 0.001}
workloads:
  - {name: web, replicas: 12, cpu: 1200m, budget: {maxUnavailable: 1}}
events:
  - {at: 5m, group: workers, set: {image: v2}}

# expect 0 by 5m: call
# expect 4: call resize workers from 4 to 5
# expect 4: call resize
# expect in order: call resize -> node workers-5 is ready -> call evict -> call remove workers-1
# expect 1 by 15m: call resize
# expect 3 at 14m: node workers-. keep .*NewNodeOnTrial
# expect 4: call remove workers-[1-4]
# expect 4: call remove
# expect 12: call evict
# expect 0: pod .* unschedulable
