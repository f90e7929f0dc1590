version: 1
description: A node that falls idle at 5:35 of a six-hour job is closed, and goes when the job ends. Restarts change nothing.
duration: 7h
groups:
  - {name: workers, size: 2, cpu: 4, memory: 16Gi}
workloads:
  - {name: base, cpu: 2500m, nodes: [workers-1]}
  - {name: web, cpu: 2, nodes: [workers-2]}
  - {name: train, kind: Job, runs: 6h, cpu: 1, nodes: [workers-2]}
  - {name: late, replicas: 0, cpu: 100m}
events:
  - {at: 5h35m, workload: web, replicas: 0}
  - {at: 5h50m, restart: 20s}
  - {at: 5h55m, workload: late, replicas: 2}

# expect 1 from 5h45m by 5h46m: record close done workers workers-2 WaitingForJobs
# expect 1 at 5h58m: node workers-2 keep .* WaitingForJobs: .*default/train-1
# expect 0: record reopen
# expect 0: call evict
# expect 2: pod default/late-. bound to workers-1
# expect 1 from 6h by 6h1m: call remove workers-2
