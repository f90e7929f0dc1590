version: 1
description: A request meets a stock-out halfway and a restart, gives its nodes back, and is met once there is stock.
duration: 90m
flags: [--enable-provisioning-requests]
groups:
  - {name: gpu, cpu: 8, memory: 32Gi, stock: 2, resources: {nvidia.com/gpu: 4}}
objects:
  - kind: PodTemplate
    metadata: {name: worker}
    template: {spec: {containers: [{name: main, resources: {limits: {nvidia.com/gpu: 4}}}]}}
  - kind: ProvisioningRequest
    metadata: {name: job}
    spec:
      provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
      podSets: [{podTemplateRef: {name: worker}, count: 4}]
events:
  - {at: 5s, restart: 15s}
  - {at: 20m, group: gpu, set: {stock: 10}}

# expect in order: call set .*CapacityIsProvisioning -> call set .*CapacityIsInDoubt -> call set .*CapacityIsNotFound
# expect some by 4m: call remove .*gpu-1
# expect some by 4m: call remove .*gpu-2
# expect 0 by 20m: call set .*Provisioned\]
# expect 1 from 20m: call set .*Provisioned\]
# expect 1: call set .*BookingExpired
# expect 1 at 90m: group gpu target 0
