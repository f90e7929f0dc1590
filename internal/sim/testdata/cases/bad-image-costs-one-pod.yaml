version: 1
description: No pod starts on the new image, so the roll stops after one pod, at each try. It goes on once the image is fixed.
duration: 9h
flags: [--replace-outdated-nodes]
groups:
  - {name: workers, size: 4, cpu: 4, memory: 16Gi, image: v1}
workloads:
  - {name: web, replicas: 12, cpu: 1200m}
events:
  - {at: 1m, group: workers, set: {image: v2, joins: {podsFail: true}}}
  - {at: 10m, every: 1h, restart: 10s}
  - {at: 8h, group: workers, set: {image: v3, joins: {podsFail: false}}}

# expect 3 by 8h: call resize
# expect 6 by 8h: call evict
# expect 0 by 8h: call remove workers-[1-4]$
# expect 4 at 30m: node workers-. keep .*NewNodeFailed
# expect 4: call remove workers-[1-4]$
