version: 1
description: A volume is pinned by a label that the storage driver adds only once a node is up.
duration: 5m
groups:
  - name: fsn1
    cpu: 4
    memory: 16Gi
    price: 0.10
    labels: {topology.kubernetes.io/region: fsn1}
    joins: {labels: {csi.hetzner.cloud/location: fsn1}}
  - name: nbg1
    cpu: 4
    memory: 16Gi
    price: 0.11
    labels: {topology.kubernetes.io/region: nbg1}
    joins: {labels: {csi.hetzner.cloud/location: nbg1}}
workloads:
  - name: db
    kind: StatefulSet
    cpu: 1
    volume:
      csi: {driver: csi.hetzner.cloud}
      nodeAffinity:
        required:
          nodeSelectorTerms:
            - matchExpressions: [{key: csi.hetzner.cloud/location, operator: In, values: [nbg1]}]

# expect 1: call resize
# expect 1 by 10s: call resize nbg1 from 0 to 1
# expect 1: pod default/db-0 bound to nbg1-1
