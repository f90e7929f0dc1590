version: 1
description: A node billed by the hour is kept for the hour that is paid, and no longer.
duration: 2h
groups:
  - {name: workers, cpu: 4, memory: 16Gi, price: 1, billing: 1h, deletion: 30s}
workloads:
  - {name: job, cpu: 3}
events:
  - {at: 20m, workload: job, replicas: 0}
  - {at: 40m, workload: job, replicas: 1}
  - {at: 45m, workload: job, replicas: 0}

# expect 1: call resize
# expect 1: pod default/job-2 bound to workers-1
# expect 1 from 45m by 1h: call remove workers-1
# expect 1 at 2h: billed workers 1 hours
