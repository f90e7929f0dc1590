version: 1
description: A protected runner that idles is never evicted, and its node is not left closed.
duration: 3h
flags: [--max-job-wait=1h]
groups:
  - {name: workers, size: 2, cpu: 4, memory: 16Gi}
workloads:
  - {name: base, cpu: 2500m, nodes: [workers-1]}
  - {name: runner, kind: Pod, cpu: 1, nodes: [workers-2], spec: {restartPolicy: Never}}

# expect 1: record close done
# expect 1 from 1h by 61m: record reopen done
# expect 0: call (evict|remove)
# expect 1 at 3h: node workers-2 keep \[\] NotReplicated
