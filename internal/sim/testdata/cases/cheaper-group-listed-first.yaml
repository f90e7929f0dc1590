version: 1
description: Of two equal groups the cheaper is bought, and both prices are given.
duration: 5m
groups:
  - {name: a, cpu: 8, memory: 64Gi, price: 0.50}
  - {name: b, cpu: 8, memory: 64Gi, price: 0.62}
workloads:
  - {name: web, cpu: 4}

# expect 1: call resize
# expect 1 by 10s: call resize a from 0 to 1
# expect 1: record scale-up done a .*0\.5
# expect 1: record scale-up done a .*0\.62
