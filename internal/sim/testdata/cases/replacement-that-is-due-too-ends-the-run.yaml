version: 1
description: New nodes come with the annotation that asks for their replacement, which would never end.
duration: 4h
groups:
  - {name: workers, size: 3, cpu: 4, memory: 16Gi, annotations: {bellows.io/replace: "true"}}
workloads:
  - {name: web, replicas: 3, cpu: 3}

# expect 2: call resize
# expect 0: call evict
# expect 3 at 30m: node workers-[1-3] keep .*NewNodeFailed
