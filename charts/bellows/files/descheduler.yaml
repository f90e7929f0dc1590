# A release that only deschedules has the defaults of the descheduler's chart. Values are laid over these as Helm lays
# them over values.yaml: maps merge, and null takes a default away.
cmdOptions: {v: 3}
resources:
  requests: {cpu: 500m, memory: 256Mi}
  limits: {cpu: 500m, memory: 256Mi}
securityContext:
  capabilities: {drop: [ALL]}
  privileged: false
  runAsUser: 1000
livenessProbe: {failureThreshold: 3, initialDelaySeconds: 5, periodSeconds: 20, timeoutSeconds: 5}
deschedulerPolicy:
  profiles:
    - name: default
      pluginConfig:
        - name: DefaultEvictor
          args:
            podProtections: {defaultDisabled: [PodsWithLocalStorage], extraEnabled: [PodsWithPVC]}
        - name: RemoveDuplicates
        - name: RemovePodsHavingTooManyRestarts
          args: {podRestartThreshold: 100, includingInitContainers: true}
        - name: RemovePodsViolatingNodeAffinity
          args: {nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution]}
        - name: RemovePodsViolatingNodeTaints
        - name: RemovePodsViolatingInterPodAntiAffinity
        - name: RemovePodsViolatingTopologySpreadConstraint
        - name: LowNodeUtilization
          args:
            thresholds: {cpu: 20, memory: 20, pods: 20}
            targetThresholds: {cpu: 50, memory: 50, pods: 50}
      plugins:
        balance:
          enabled: [RemoveDuplicates, RemovePodsViolatingTopologySpreadConstraint, LowNodeUtilization]
        deschedule:
          enabled:
            - RemovePodsHavingTooManyRestarts
            - RemovePodsViolatingNodeTaints
            - RemovePodsViolatingNodeAffinity
            - RemovePodsViolatingInterPodAntiAffinity
