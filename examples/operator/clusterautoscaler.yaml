# Starts the autoscaler. Only the one named default counts.
apiVersion: autoscaling.openshift.io/v1
kind: ClusterAutoscaler
metadata:
  name: default
spec:
  resourceLimits:
    maxNodesTotal: 24
    cores: {min: 8, max: 128}
    memory: {min: 32, max: 512} # GiB
  scaleDown:
    enabled: true
    unneededTime: 5m
    utilizationThreshold: "0.4"
  skipNodesWithLocalStorage: false
