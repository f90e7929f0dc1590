version: 1
description: A node that came too small for its pod is removed, and the older, larger one does not undo the lesson.
duration: 2h
groups:
  - {name: workers, size: 1, cpu: 4, memory: 16Gi}
workloads:
  - {name: web, cpu: 3}
events:
  - {at: 1m, group: workers, set: {joins: {cpu: 2800m}}}
  - {at: 2m, workload: web, replicas: 2}
  - {at: 1h, restart: 10s}

# expect 1: call resize
# expect 1: call remove workers-2
# expect 1 at 2h: pod default/web-2 stuck NoGroupFits
