# A scenario as it was written for format version 1, with every field. It must stay readable: do not edit it.
version: 1
name: Every field
description: A sample of format version 1.
duration: 1d2h
watchLag: 200ms
flags: [--expander=priority, --scale-down-unneeded-time, 5m]

groups:
  - &base
    name: main
    min: 1
    max: 8
    size: 2
    priority: 20
    zone: a
    cpu: 4
    memory: 16Gi
    disk: 80G
    resources: {pods: 30, example.com/fpga: 1}
    labels: {tier: main}
    annotations: {bellows.io/disposable-storage: "true"}
    taints: ["dedicated=shop:NoSchedule"]
    price: 0.25
    billing: 1h
    boot: 90s
    stock: 6
    soldOut: hang
    joins:
      cpu: 3900m
      labels: {example.com/rack: r1}
      taints: ["example.com/starting:NoSchedule"]
      taintsFor: 20s
      volumeLimits: {disk.example.com: 8}
  - {<<: *base, name: spare, min: 0, size: 0, priority: 10, zone: b, stock: unlimited, rollout: true, fault: retired}
  - {name: control, managed: false, size: 1, cpu: 2, memory: 4Gi, joins: {providerID: "metal://"}}

workloads:
  - {name: agent, kind: DaemonSet, namespace: kube-system, cpu: 50m, tolerates: ["*"]}
  - name: web
    namespace: shop
    cpu: 500m
    memory: 1Gi
    disk: 1Gi
    traffic: {0h: 2, "09:30": 12, 24h: 2}
    repeat: 1d
    noise: 0.1
    labels: {team: shop}
    annotations: {example.com/owner: shop}
    nodeSelector: {tier: main}
    tolerates: [dedicated]
    spread: zone
    safeToEvict: true
    budget: {maxUnavailable: 25%}
    startup: 10s
    shutdown: 15s
  - name: db
    kind: StatefulSet
    replicas: 1
    nodes: [main-2]
    resources: {example.com/fpga: 1}
    onePerNode: true
    tolerates: [dedicated]
    budget: {minAvailable: 1}
    volume: {csi: {driver: disk.example.com}}
    detach: never
    spec:
      priority: 100
      containers: [{name: db, resources: {limits: {cpu: 1}}, ports: [{containerPort: 5432, hostPort: 5432}]}]
  - {name: report, kind: Job, replicas: 0, runs: 20m, cpu: 1, tolerates: [dedicated]}
  - {name: shell, kind: Pod, cpu: 10m}

objects:
  - {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast}, provisioner: disk.example.com}

events:
  - {at: 3h, group: main, set: {max: 9, joins: {taintsFor: 5s}}}
  - {at: 1h, group: main, set: {stock: unlimited}, note: The stock returns.}
  - {at: 2h, every: 12h, workload: report, replicas: 2}
  - {at: 4h, node: control-1, cordon: true, ready: false}
  - {at: 5h, apply: {kind: Service, metadata: {name: web, namespace: shop}, spec: {selector: {app: web}}}}
  - {at: 6h, delete: {kind: StorageClass, metadata: {name: fast}}}
  - {at: 1d 01:00, restart: 30s}
