version: 1
description: A node that holds a bound local volume stays until the claim is released.
duration: 45m
groups:
  - name: workers
    size: 1
    cpu: 4
    memory: 16Gi
workloads:
  - {name: logs, kind: DaemonSet, cpu: 100m}
  - {name: db, kind: StatefulSet, replicas: 0}
objects:
  - kind: PersistentVolume
    metadata: {name: local-ssd}
    spec:
      local: {path: /mnt/ssd}
      claimRef: {namespace: default, name: data-db-0}
      nodeAffinity:
        required:
          nodeSelectorTerms:
            - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [workers-1]}]
  - kind: PersistentVolumeClaim
    metadata: {name: data-db-0}
    spec: {volumeName: local-ssd}
events:
  - {at: 30m, delete: {kind: PersistentVolumeClaim, metadata: {name: data-db-0}}}

# expect 0 by 30m: call
# expect 1 at 29m: node workers-1 keep .*local-ssd
# expect 1 at 29m: node workers-1 keep .*default/data-db-0
# expect 1 from 30m by 41m: call remove workers-1
