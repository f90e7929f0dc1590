# bellows simulate examples/gpu-jobs.yaml
version: 1
name: Training jobs on GPUs
description: >-
  GPU nodes come from zero for each batch of jobs. One job asks for more GPUs than
  any node has.
duration: 8h

groups:
  - {name: general, min: 1, cpu: 4, memory: 16Gi, price: 0.17}
  - name: gpu
    max: 4
    cpu: 32
    memory: 128Gi
    resources: {nvidia.com/gpu: 4}
    taints: ["nvidia.com/gpu:NoSchedule"]
    price: 4.90
    boot: 4m

workloads:
  - {name: notebook, cpu: 2500m, memory: 4Gi}
  - &train
    name: train
    kind: Job
    replicas: 0
    runs: 70m
    cpu: 6
    memory: 24Gi
    resources: {nvidia.com/gpu: 1}
    tolerates: [nvidia.com/gpu]
    safeToEvict: false
  - {<<: *train, name: too-big, resources: {nvidia.com/gpu: 8}}

events:
  - {at: 30m, every: 4h, workload: train, replicas: 10, note: Ten jobs are submitted.}
  - {at: 7h, workload: too-big, replicas: 1}
