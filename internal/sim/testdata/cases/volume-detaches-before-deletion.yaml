version: 1
description: A machine and its storage driver stay until the last volume has detached.
duration: 30m
groups:
  - {name: workers, size: 2, cpu: 4, memory: 16Gi, joins: {volumeLimits: {disk.example.com: 16}}}
workloads:
  - {name: csi, kind: DaemonSet, namespace: kube-system, cpu: 10m}
  - {name: web, cpu: 3, nodes: [workers-2]}
  - {name: db, kind: StatefulSet, cpu: 500m, nodes: [workers-1], volume: {csi: {driver: disk.example.com}}, detach: 20s}

# expect in order: call evict default/db-0 -> volume pv-data-db-0 detached from workers-1 -> call remove workers-1
# expect in order: volume pv-data-db-0 detached -> (call evict|pod) kube-system/csi-workers-1( is gone|$)
# expect 1 by 11m30s: call remove workers-1
# expect 0: volume .* torn
# expect 1: pod default/db-0 bound to workers-2
