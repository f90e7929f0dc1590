# A pod that leaves a busy node must not become one duplicate too many on the next.
version: 1
duration: 24h
events:
  - {at: 1h28m0s, replicas: 78, workload: app1}
  - {at: 1h29m0s, replicas: 34, workload: batch0}
  - {at: 47m0s, replicas: 112, workload: batch1}
flags:
  - --expander=priority
  - --descheduling-interval=5m
groups:
  - {boot: 2m18s, cpu: 8, labels: {pool: std}, max: 100, memory: 32Gi, min: 1, name: std-a, price: 0.371, priority: 10, size: 8, zone: a}
  - {boot: 2m18s, cpu: 8, labels: {pool: std}, max: 100, memory: 32Gi, min: 1, name: std-b, price: 0.371, priority: 10, size: 8, zone: b}
  - {boot: 2m17s, cpu: 4, labels: {pool: small}, max: 100, memory: 16Gi, name: small-a, price: 0.185, priority: 20, size: 0, zone: a}
  - {boot: 2m17s, cpu: 4, labels: {pool: small}, max: 100, memory: 16Gi, name: small-b, price: 0.185, priority: 20, size: 0, zone: b}
name: play-with-seed-13277
policy: |
    apiVersion: descheduler/v1alpha2
    kind: DeschedulerPolicy
    profiles:
        - name: default
          pluginConfig:
            - args:
                podProtections:
                    defaultDisabled:
                        - PodsWithLocalStorage
                    extraEnabled:
                        - PodsWithPVC
              name: DefaultEvictor
            - name: RemoveDuplicates
            - args:
                includingInitContainers: true
                podRestartThreshold: 100
              name: RemovePodsHavingTooManyRestarts
            - args:
                nodeAffinityType:
                    - requiredDuringSchedulingIgnoredDuringExecution
              name: RemovePodsViolatingNodeAffinity
            - name: RemovePodsViolatingNodeTaints
            - name: RemovePodsViolatingInterPodAntiAffinity
            - name: RemovePodsViolatingTopologySpreadConstraint
            - args:
                targetThresholds:
                    cpu: 50
                    memory: 50
                    pods: 50
                thresholds:
                    cpu: 20
                    memory: 20
                    pods: 20
              name: LowNodeUtilization
          plugins:
            balance:
                enabled:
                    - RemoveDuplicates
                    - RemovePodsViolatingTopologySpreadConstraint
                    - LowNodeUtilization
            deschedule:
                enabled:
                    - RemovePodsHavingTooManyRestarts
                    - RemovePodsViolatingNodeTaints
                    - RemovePodsViolatingNodeAffinity
                    - RemovePodsViolatingInterPodAntiAffinity
workloads:
  - {cpu: 50m, kind: DaemonSet, memory: 256Mi, name: agent0, startup: 6s, tolerates: ['*']}
  - {cpu: 100m, kind: DaemonSet, memory: 128Mi, name: agent1, startup: 2s, tolerates: ['*']}
  - {cpu: 250m, kind: DaemonSet, memory: 512Mi, name: agent2, startup: 9s, tolerates: ['*']}
  - {cpu: 500m, memory: 1024Mi, name: app0, shutdown: 3s, spec: {terminationGracePeriodSeconds: 30}, startup: 14s, traffic: {0s: 78, 12m0s: 78, 24m0s: 78}}
  - {cpu: 1600m, memory: 8190Mi, name: app1, nodeSelector: {topology.kubernetes.io/zone: b}, replicas: 15, shutdown: 20s, spec: {terminationGracePeriodSeconds: 30}, startup: 54s}
  - {cpu: 2000m, kind: Job, memory: 10240Mi, name: batch0, replicas: 0, runs: 41m37s, shutdown: 2s, spec: {terminationGracePeriodSeconds: 30}, startup: 24s}
  - {cpu: 1000m, kind: Job, memory: 1024Mi, name: batch1, replicas: 0, runs: 18m1s, safeToEvict: false, shutdown: 3s, spec: {terminationGracePeriodSeconds: 30}, startup: 32s}
