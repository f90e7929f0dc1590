version: 1
description: Migrated and native volumes count against one limit, for growth and for a drain.
duration: 45m
groups:
  - {name: workers, size: 1, cpu: 8, memory: 32Gi, joins: {volumeLimits: {ebs.csi.aws.com: 25}}}
workloads:
  - {name: old, kind: StatefulSet, replicas: 25, cpu: 100m, volume: {awsElasticBlockStore: {}}}
  - {name: new, kind: StatefulSet, replicas: 0, cpu: 100m, volume: {csi: {driver: ebs.csi.aws.com}}}
events:
  - {at: 1m, workload: new, replicas: 1}

# expect 1: call resize
# expect 1 from 1m by 1m10s: call resize workers from 1 to 2
# expect 1: pod default/new-0 bound to workers-2
# expect 0: call (evict|remove)
# expect 1 at 45m: node workers-2 keep .*on workers-1, .*25 attachments for ebs.csi.aws.com
