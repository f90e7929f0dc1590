# GPU nodes are merely slower than the others. Nothing is sold out, so the dear ones are never needed.
version: 1
groups:
  - {name: cpu, min: 1, cpu: 4, memory: 16Gi, price: 0.2}
  - {name: t4, cpu: 8, memory: 32Gi, price: 0.6, boot: 8m, resources: {nvidia.com/gpu: 1}, taints: ["gpu=yes:NoSchedule"]}
  - {name: v100, cpu: 8, memory: 64Gi, price: 3, boot: 8m, resources: {nvidia.com/gpu: 1}, taints: ["gpu=yes:NoSchedule"]}
workloads:
  - {name: web, cpu: 1, replicas: 6}
  - {name: render, kind: Job, replicas: 0, runs: 1h, cpu: 4, resources: {nvidia.com/gpu: 1}, tolerates: [gpu]}
events:
  - {at: 20m, workload: render, replicas: 8}
