# Moves pods. Only this name in this namespace counts.
apiVersion: operator.openshift.io/v1
kind: KubeDescheduler
metadata:
  name: cluster
  namespace: openshift-kube-descheduler-operator
  # To use a policy of your own instead of the profiles:
  # annotations: {bellows.io/policy-configmap: descheduler-policy}
spec:
  mode: Predictive # only logs the moves; Automatic makes them
  deschedulingIntervalSeconds: 3600
  profiles: [AffinityAndTaints, TopologyAndDuplicates]
  evictionLimits: {total: 10}
