# bellows simulate examples/zones.yaml
version: 1
name: Three zones
description: >-
  An API spread over three zones grows and shrinks, and a node stops answering.
duration: 6h

groups:
  - &zone {name: zone-a, zone: a, min: 1, cpu: 4, memory: 16Gi, price: 0.17}
  - {<<: *zone, name: zone-b, zone: b}
  - {<<: *zone, name: zone-c, zone: c}

workloads:
  - {name: agent, kind: DaemonSet, namespace: kube-system, cpu: 200m, memory: 256Mi}
  - name: api
    cpu: 900m
    memory: 2Gi
    spread: zone
    budget: {maxUnavailable: 1}
    traffic: {0h: 6, 30m: 6, 1h: 36, 4h: 36, 4h30m: 6}

events:
  - {at: 2h, node: zone-b-1, ready: false, note: zone-b-1 stops answering.}
