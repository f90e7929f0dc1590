version: 1
description: A pause puts a released pod back.
duration: 30m
flags: [--replace-pods-first]
groups:
  - {name: workers, size: 2, cpu: 8, memory: 32Gi, zone: a}
workloads:
  - {name: base, cpu: 5, nodes: [workers-2]}
  - {name: web, cpu: 500m, startup: 5m, budget: {minAvailable: 1}, nodes: [workers-1]}
events:
  - {at: 11m, apply: {apiVersion: v1, kind: Namespace, metadata: {name: kube-system, annotations: {bellows.io/paused: "true"}}}}

# expect 1 from 11m by 11m5s: call restore
# expect 1: pod default/web-2 is gone
# expect 0: pod default/web-1 is gone
# expect 0: call (evict|remove)
