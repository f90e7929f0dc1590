version: 1
description: A cheaper node must come before the dear ones go, and the limit has no room for it.
duration: 20m
flags: [--consolidate, "--cores-total=0:40"]
groups:
  - {name: dear, size: 8, max: 100, cpu: 4, memory: 16Gi, price: 0.4}
  - {name: cheap, max: 100, cpu: 16, memory: 64Gi, price: 0.6}
workloads:
  - {name: web, cpu: 1, memory: 256Mi, replicas: 32}

# expect 0: call resize
# expect 8 at 1m: node dear-.* keep .*fix: raise --cores-total
