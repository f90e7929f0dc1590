# Lets a group of Cluster API scale. Both must be in the namespace that the operator watches.
apiVersion: autoscaling.openshift.io/v1beta1
kind: MachineAutoscaler
metadata:
  name: general
  namespace: default
spec:
  minReplicas: 2
  maxReplicas: 6
  scaleTargetRef:
    apiVersion: cluster.x-k8s.io/v1beta2
    kind: MachineDeployment
    name: general
