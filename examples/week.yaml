# bellows simulate examples/week.yaml
# One seed gives the same traffic under any flags, so two runs compare fairly:
# try --scale-down-utilization-threshold=0.7.
version: 1
name: A week of traffic
description: Daily traffic with noise, and a nightly batch that needs memory.
duration: 7d

groups:
  - {name: small, min: 1, max: 30, cpu: 4, memory: 16Gi, price: 0.17}
  - {name: large, max: 20, cpu: 16, memory: 64Gi, price: 0.62}
  - {name: highmem, cpu: 8, memory: 64Gi, price: 0.45}

workloads:
  - {name: logs, kind: DaemonSet, namespace: kube-system, cpu: 100m, memory: 128Mi}
  - name: web
    cpu: 750m
    memory: 1536Mi
    budget: {maxUnavailable: 20%}
    traffic: {"00:00": 8, "06:00": 8, "10:00": 60, "18:00": 70, "24:00": 8}
    repeat: 1d
    noise: 0.1
  - {name: reports, kind: Job, replicas: 0, runs: 90m, cpu: 2, memory: 28Gi, safeToEvict: false}

events:
  - {at: "02:00", every: 1d, workload: reports, replicas: 6}
