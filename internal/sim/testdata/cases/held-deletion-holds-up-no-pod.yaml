version: 1
description: A deletion that never ends keeps its place in the cheap group, so the pod gets its node from the other.
duration: 1h
groups:
  - {name: cheap, size: 1, cpu: 4, memory: 16Gi, price: 0.10, deletion: never}
  - {name: dear, cpu: 4, memory: 16Gi, price: 0.20}
workloads:
  - {name: web, replicas: 0, cpu: 3}
events:
  - {at: 20m, workload: web, replicas: 1}

# expect 1 by 12m: call remove cheap-1
# expect 0: record remove done cheap
# expect 1 by 20m: record remove warned cheap cheap-1 DeletionStuck.*held by a hook
# expect 1 by 40m: pod default/web-1 bound to dear-1
# expect 1: call resize dear
