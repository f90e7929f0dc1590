version: 1
description: A descheduling move starts the replacement first too.
duration: 10m
flags: [--replace-pods-first, --scale-down-enabled=false]
policy: |
  apiVersion: descheduler/v1alpha2
  kind: DeschedulerPolicy
  profiles:
    - name: default
      pluginConfig: [{name: RemovePodsViolatingNodeTaints}]
      plugins: {deschedule: {enabled: [RemovePodsViolatingNodeTaints]}}
groups:
  - {name: tainted, size: 1, cpu: 8, memory: 32Gi, taints: ["team=a:NoSchedule"]}
  - {name: plain, size: 1, cpu: 8, memory: 32Gi}
workloads:
  - {name: web, cpu: 1, startup: 2m, budget: {minAvailable: 1}, nodes: [tainted-1]}

# expect 1 by 1m: call release default/web-1
# expect 0 by 2m: call evict
# expect 1 by 3m: call evict default/web-1
# expect 0: call restore
