# Each eviction uses the PDB up for longer than --max-pod-eviction-time.
version: 1
groups:
  - {name: std, min: 1, max: 20, size: 8, cpu: 8, memory: 32Gi, price: 0.4}
workloads:
  - {name: search, cpu: 1, memory: 2Gi, replicas: 24, startup: 4m, shutdown: 20s, budget: {maxUnavailable: 1}}
