# The shape of what a release of the descheduler's chart hands on: its own switches, nulls, and none of Bellows' values.
kind: CronJob
cmdOptions: {v: 3}
deschedulerPolicy: {profiles: []}
deschedulingInterval: 5m
image: {repository: registry.example/descheduler/descheduler, tag: "", pullPolicy: IfNotPresent}
imagePullSecrets: null
leaderElection: {}
podDisruptionBudget: {enabled: false, minAvailable: 1, maxUnavailable: "", annotations: {}}
priorityClassName: system-cluster-critical
rbac: {create: true}
replicas: 1
resources: {}
schedule: "*/2 * * * *"
securityContext: {}
service: {enabled: false, ipFamilyPolicy: "", ipFamilies: []}
serviceAccount: {create: true, name: null, annotations: {}}
serviceMonitor: {enabled: false, interval: "", insecureSkipVerify: true, serverName: null}
suspend: false
