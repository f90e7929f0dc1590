version: 1
description: The wait for a volume is bounded, and its end names the volume.
duration: 30m
groups:
  - {name: workers, size: 2, cpu: 4, memory: 16Gi, joins: {volumeLimits: {disk.example.com: 16}}}
workloads:
  - {name: csi, kind: DaemonSet, namespace: kube-system, cpu: 10m}
  - {name: web, cpu: 3, nodes: [workers-2]}
  - {name: db, kind: StatefulSet, cpu: 500m, nodes: [workers-1], volume: {csi: {driver: disk.example.com}}, detach: never}

# expect 0 by 11m: call remove
# expect 1: call remove workers-1
# expect 1: record remove warned .*pv-data-db-0
