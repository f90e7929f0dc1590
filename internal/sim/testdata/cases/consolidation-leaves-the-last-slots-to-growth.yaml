version: 1
description: While demand grows towards the node limit, a large node that is still filling is not replaced by small ones.
duration: 3h
flags: [--consolidate, --max-nodes-total=12]
groups:
  - {name: s, max: 100, cpu: 2, memory: 8Gi, price: 0.1}
  - {name: m, max: 100, cpu: 8, memory: 32Gi, price: 0.42}
  - {name: l, max: 100, cpu: 32, memory: 128Gi, price: 1.8}
  - {name: xl, max: 100, cpu: 96, memory: 384Gi, price: 5.6}
workloads:
  - {name: web, cpu: 500m, memory: 512Mi, traffic: {0m: 2, 3h: 160}}

# expect 0 from 1h: call resize s
# expect 0: call resize xl
