version: 1
description: One group grows all the time, which holds back the other's scale-down. The fix names the flag that parts them.
duration: 40m
groups:
  - {name: a, size: 2, cpu: 8, memory: 32Gi}
  - {name: j, max: 50, cpu: 2, memory: 8Gi, labels: {pool: j}, taints: ["j=1:NoSchedule"]}
workloads:
  - {name: web, cpu: 1, nodes: [a-1]}
  - {name: q, cpu: 1500m, tolerates: [j], nodeSelector: {pool: j}, traffic: {0m: 1, 40m: 9}}

# expect some at 30m: node a-2 keep .*CoolingDown.*--scale-down-delay-type-local
