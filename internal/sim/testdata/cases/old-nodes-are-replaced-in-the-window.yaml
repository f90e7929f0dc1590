version: 1
description: Expired nodes wait for the window, and get no new node that could not be used before it shuts.
duration: 27h
flags: [--max-node-age=25h, "--disrupt-only-during=02:00-02:10 UTC"]
groups:
  - {name: workers, size: 2, cpu: 4, memory: 16Gi, boot: 5m}
workloads:
  - {name: web, replicas: 2, cpu: 3}

# expect 0 by 2h: call
# expect 1 from 2h by 2h10m: call remove
# expect 0 from 2h11m by 26h: call
# expect 2: call resize
# expect 2: call remove workers-[12]$
