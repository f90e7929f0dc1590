version: 1
name: A day at a web shop
description: >-
  The real Bellows controller on a simulated cluster and cloud: a morning rise,
  a burst, a sold-out group and a quiet night.
duration: 24h

groups:
  - {name: standard, min: 2, max: 30, size: 3, cpu: 4, memory: 16Gi, price: 0.17, boot: 60s}
  - {name: spot, max: 20, cpu: 8, memory: 32Gi, price: 0.12, boot: 45s}

workloads:
  - {name: logs, kind: DaemonSet, namespace: kube-system, cpu: 100m, memory: 128Mi}
  - name: web
    namespace: shop
    cpu: "1"
    memory: 2Gi
    budget: {maxUnavailable: 25%}
    traffic: {"00:00": 4, "06:00": 4, "09:30": 36, "17:00": 40, "19:00": 36, "22:30": 4}
  - name: db
    kind: StatefulSet
    namespace: shop
    replicas: 2
    cpu: "2"
    memory: 8Gi
    onePerNode: true
    budget: {minAvailable: 1}
  - {name: checkout, namespace: shop, replicas: 0, cpu: "1", memory: 2Gi}

events:
  - {at: "06:00", note: The morning's traffic starts to rise.}
  - {at: "11:00", workload: checkout, replicas: 32, note: A flash sale needs 32 more pods at once.}
  - {at: "12:20", workload: checkout, replicas: 0, note: The sale ends.}
  - {at: "15:00", group: spot, set: {stock: 0}}
  - {at: "15:00", workload: checkout, replicas: 20, note: "A second sale starts, and the cloud has run out of spot machines."}
  - {at: "16:20", workload: checkout, replicas: 0, note: The second sale ends.}
  - {at: "18:00", group: spot, set: {stock: unlimited}}
  - {at: "19:00", note: Traffic falls away for the night.}
