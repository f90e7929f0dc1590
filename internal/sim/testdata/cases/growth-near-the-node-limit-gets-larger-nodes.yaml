version: 1
description: Small nodes are the cheaper, but too few are allowed to hold the growth. The last ones are large.
duration: 3h
flags: [--max-nodes-total=6]
groups:
  - {name: small, size: 1, max: 40, cpu: 2, memory: 8Gi, price: 0.09}
  - {name: large, max: 40, cpu: 16, memory: 64Gi, price: 0.768}
  - {name: gpu, max: 40, cpu: 32, memory: 128Gi, price: 6, resources: {nvidia.com/gpu: 4}}
workloads:
  - {name: web, cpu: 500m, traffic: {0m: 2, 2h: 78}}

# expect 2: call resize large
# expect 0: call resize gpu
# expect 1 at 3h: totals pending 0
