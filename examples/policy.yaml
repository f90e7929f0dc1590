# A descheduling policy. To see its moves: bellows plan --policy-config-file=examples/policy.yaml
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
maxNoOfPodsToEvictTotal: 20
profiles:
  - name: default
    pluginConfig:
      - name: RemovePodsViolatingNodeTaints
      - name: RemovePodsViolatingInterPodAntiAffinity
      - name: RemovePodsViolatingTopologySpreadConstraint
      - name: RemoveDuplicates
        args:
          namespaces: {exclude: [kube-system]}
    plugins:
      deschedule:
        enabled: [RemovePodsViolatingNodeTaints, RemovePodsViolatingInterPodAntiAffinity]
      balance:
        enabled: [RemovePodsViolatingTopologySpreadConstraint, RemoveDuplicates]
