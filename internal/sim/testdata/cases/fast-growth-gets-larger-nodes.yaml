version: 1
description: Growth that outruns the boot time still gets the larger type that is cheaper for its capacity.
duration: 20m
groups:
  - {name: small, max: 200, cpu: 4, memory: 16Gi, price: 0.2, boot: 75s}
  - {name: large, max: 200, cpu: 16, memory: 64Gi, price: 0.68, boot: 75s}
workloads:
  - {name: web, replicas: 4, cpu: 1, memory: 2Gi}
events:
  - {at: 30s, workload: web, replicas: 8}
  - {at: 60s, workload: web, replicas: 12}
  - {at: 90s, workload: web, replicas: 16}
  - {at: 120s, workload: web, replicas: 20}
  - {at: 150s, workload: web, replicas: 24}
  - {at: 180s, workload: web, replicas: 28}
  - {at: 210s, workload: web, replicas: 32}
  - {at: 240s, workload: web, replicas: 36}
  - {at: 270s, workload: web, replicas: 40}
  - {at: 300s, workload: web, replicas: 44}
  - {at: 330s, workload: web, replicas: 48}
  - {at: 360s, workload: web, replicas: 52}
  - {at: 390s, workload: web, replicas: 56}
  - {at: 420s, workload: web, replicas: 60}
  - {at: 450s, workload: web, replicas: 64}
  - {at: 480s, workload: web, replicas: 68}
  - {at: 510s, workload: web, replicas: 72}
  - {at: 540s, workload: web, replicas: 76}
  - {at: 570s, workload: web, replicas: 80}
  - {at: 600s, workload: web, replicas: 84}
  - {at: 630s, workload: web, replicas: 88}
  - {at: 660s, workload: web, replicas: 92}
  - {at: 690s, workload: web, replicas: 96}
  - {at: 720s, workload: web, replicas: 100}

# expect 0 from 4m: call resize small
# expect 1 at 20m: totals pending 0 evictions 0
