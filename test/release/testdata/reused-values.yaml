# The shape of what a release of cluster-autoscaler's chart hands on: nulls, empty maps for lists, values of other
# clouds, and none of Bellows' own. Values that default to nothing are left out, as older charts lack many.
autoDiscovery: {clusterName: null, namespace: null, labels: [], roles: [worker]}
awsRegion: ""
azureVMType: vmss
cloudProvider: aws
clusterAPIMode: incluster-incluster
containerSecurityContext: {}
deployment: {annotations: {}}
dnsPolicy: ClusterFirst
extraArgs: {v: 4}
image: {repository: registry.example/autoscaling/cluster-autoscaler, tag: v1.35.0, pullPolicy: IfNotPresent}
podDisruptionBudget: {maxUnavailable: 1}
priorityClassName: system-cluster-critical
prometheusRule: {enabled: false, namespace: monitoring, interval: null}
rbac: {create: true, clusterScoped: true, pspEnabled: false, serviceAccount: {create: true, name: ""}}
replicaCount: 1
revisionHistoryLimit: 10
securityContext: {}
service: {create: true, servicePort: 8085, portName: http, type: ClusterIP}
serviceMonitor:
  {enabled: false, interval: 10s, namespace: monitoring, path: /metrics, selector: {release: prometheus-operator}, relabelings: {}, metricRelabelings: {}}
vpa: {enabled: false, updateMode: Auto}
