version: 1
description: A node billed by the second goes when its unneeded time is up.
duration: 2h
groups:
  - {name: workers, cpu: 4, memory: 16Gi, price: 1}
workloads:
  - {name: job, cpu: 3}
events:
  - {at: 20m, workload: job, replicas: 0}
  - {at: 40m, workload: job, replicas: 1}
  - {at: 45m, workload: job, replicas: 0}

# expect 1 from 30m by 30m30s: call remove workers-1
