version: 1
description: A local volume does not keep a node whose storage is declared disposable.
duration: 45m
groups:
  - name: workers
    size: 1
    cpu: 4
    memory: 16Gi
    annotations: {bellows.io/disposable-storage: "true"}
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

# expect 1 from 10m by 11m: call remove workers-1
