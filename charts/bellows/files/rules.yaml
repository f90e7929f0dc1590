# What follows is generated from internal/rbac by: go test ./test/release -run Rules -update
read:
  - {apiGroups: [""], resources: ["nodes"], verbs: [list, watch]}
  - {apiGroups: [""], resources: ["pods"], verbs: [list, watch]}
  - {apiGroups: [""], resources: ["namespaces"], verbs: [list, watch]}
  - {apiGroups: [""], resources: ["services"], verbs: [list, watch]}
  - {apiGroups: [""], resources: ["replicationcontrollers"], verbs: [list, watch]}
  - {apiGroups: ["apps"], resources: ["replicasets"], verbs: [list, watch]}
  - {apiGroups: ["apps"], resources: ["statefulsets"], verbs: [list, watch]}
  - {apiGroups: ["apps"], resources: ["daemonsets"], verbs: [list, watch]}
  - {apiGroups: ["batch"], resources: ["jobs"], verbs: [list, watch]}
  - {apiGroups: ["policy"], resources: ["poddisruptionbudgets"], verbs: [list, watch]}
  - {apiGroups: [""], resources: ["persistentvolumes"], verbs: [list, watch]}
  - {apiGroups: [""], resources: ["persistentvolumeclaims"], verbs: [list, watch]}
  - {apiGroups: ["storage.k8s.io"], resources: ["storageclasses"], verbs: [list, watch]}
  - {apiGroups: ["storage.k8s.io"], resources: ["csinodes"], verbs: [list, watch]}
  - {apiGroups: ["storage.k8s.io"], resources: ["csidrivers"], verbs: [list, watch]}
  - {apiGroups: ["storage.k8s.io"], resources: ["csistoragecapacities"], verbs: [list, watch]}
  - {apiGroups: ["storage.k8s.io"], resources: ["volumeattachments"], verbs: [list, watch]}
  - {apiGroups: ["resource.k8s.io"], resources: ["resourceclaims"], verbs: [list, watch]}
  - {apiGroups: ["resource.k8s.io"], resources: ["resourceslices"], verbs: [list, watch]}
  - {apiGroups: ["resource.k8s.io"], resources: ["deviceclasses"], verbs: [list, watch]}
  - {apiGroups: ["resource.k8s.io"], resources: ["devicetaintrules"], verbs: [list, watch]}
  - {apiGroups: ["scheduling.k8s.io"], resources: ["podgroups"], verbs: [list, watch]}
  - {apiGroups: ["scheduling.x-k8s.io"], resources: ["podgroups"], verbs: [list, watch]}
  - {apiGroups: ["scheduling.volcano.sh"], resources: ["podgroups"], verbs: [list, watch]}
act:
  - {apiGroups: [""], resources: ["nodes"], verbs: [get, update]}
  - {apiGroups: [""], resources: ["pods/eviction"], verbs: [create]}
  - {apiGroups: [""], resources: ["events"], verbs: [create]}
  - {apiGroups: [""], resources: ["pods"], verbs: [get]}
  - {apiGroups: [""], resources: ["pods/status"], verbs: [update]}
replaceFirst:
  - {apiGroups: [""], resources: ["pods"], verbs: [patch, delete]}
  - {apiGroups: ["apps"], resources: ["deployments"], verbs: [get]}
deletionCost:
  - {apiGroups: [""], resources: ["pods"], verbs: [patch]}
priorities:
  - {apiGroups: [""], resources: ["configmaps"], resourceNames: [cluster-autoscaler-priority-expander], verbs: [list, watch]}
status:
  - {apiGroups: [""], resources: ["configmaps"], verbs: [create]}
  - {apiGroups: [""], resources: ["configmaps"], resourceNames: [NAME], verbs: [get, update]}
lease:
  - {apiGroups: ["coordination.k8s.io"], resources: ["leases"], verbs: [create]}
  - {apiGroups: ["coordination.k8s.io"], resources: ["leases"], resourceNames: [NAME], verbs: [get, update]}
policy:
  - {apiGroups: ["scheduling.k8s.io"], resources: ["priorityclasses"], verbs: [list, watch]}
metricsServer:
  - {apiGroups: ["metrics.k8s.io"], resources: ["nodes"], verbs: [list]}
  - {apiGroups: ["metrics.k8s.io"], resources: ["pods"], verbs: [list]}
token:
  - {apiGroups: [""], resources: ["secrets"], resourceNames: [NAME], verbs: [get]}
aloneRead:
  - {apiGroups: [""], resources: ["nodes"], verbs: [list, watch]}
  - {apiGroups: [""], resources: ["pods"], verbs: [list, watch]}
  - {apiGroups: [""], resources: ["namespaces"], verbs: [list, watch]}
  - {apiGroups: [""], resources: ["services"], verbs: [list, watch]}
  - {apiGroups: [""], resources: ["replicationcontrollers"], verbs: [list, watch]}
  - {apiGroups: ["apps"], resources: ["replicasets"], verbs: [list, watch]}
  - {apiGroups: ["apps"], resources: ["statefulsets"], verbs: [list, watch]}
  - {apiGroups: ["policy"], resources: ["poddisruptionbudgets"], verbs: [list, watch]}
  - {apiGroups: [""], resources: ["persistentvolumes"], verbs: [list, watch]}
  - {apiGroups: [""], resources: ["persistentvolumeclaims"], verbs: [list, watch]}
  - {apiGroups: ["storage.k8s.io"], resources: ["storageclasses"], verbs: [list, watch]}
  - {apiGroups: ["storage.k8s.io"], resources: ["csinodes"], verbs: [list, watch]}
  - {apiGroups: ["storage.k8s.io"], resources: ["csidrivers"], verbs: [list, watch]}
  - {apiGroups: ["storage.k8s.io"], resources: ["csistoragecapacities"], verbs: [list, watch]}
  - {apiGroups: ["resource.k8s.io"], resources: ["resourceclaims"], verbs: [list, watch]}
  - {apiGroups: ["resource.k8s.io"], resources: ["resourceslices"], verbs: [list, watch]}
  - {apiGroups: ["resource.k8s.io"], resources: ["deviceclasses"], verbs: [list, watch]}
  - {apiGroups: ["resource.k8s.io"], resources: ["devicetaintrules"], verbs: [list, watch]}
  - {apiGroups: ["scheduling.k8s.io"], resources: ["podgroups"], verbs: [list, watch]}
  - {apiGroups: ["scheduling.x-k8s.io"], resources: ["podgroups"], verbs: [list, watch]}
  - {apiGroups: ["scheduling.volcano.sh"], resources: ["podgroups"], verbs: [list, watch]}
  - {apiGroups: ["scheduling.k8s.io"], resources: ["priorityclasses"], verbs: [list, watch]}
aloneAct:
  - {apiGroups: [""], resources: ["pods/eviction"], verbs: [create]}
  - {apiGroups: ["events.k8s.io"], resources: ["events"], verbs: [create]}
clusterAPI:
  - {apiGroups: ["cluster.x-k8s.io"], resources: ["machines"], verbs: [list, watch]}
  - {apiGroups: ["cluster.x-k8s.io"], resources: ["machinedeployments"], verbs: [list, watch]}
  - {apiGroups: ["cluster.x-k8s.io"], resources: ["machinedeployments"], verbs: [update]}
  - {apiGroups: ["cluster.x-k8s.io"], resources: ["machinesets"], verbs: [list, watch]}
  - {apiGroups: ["cluster.x-k8s.io"], resources: ["machinesets"], verbs: [update]}
  - {apiGroups: ["cluster.x-k8s.io"], resources: ["machinepools"], verbs: [list, watch]}
  - {apiGroups: ["cluster.x-k8s.io"], resources: ["machinepools"], verbs: [update]}
  - {apiGroups: ["cluster.x-k8s.io"], resources: ["machines"], verbs: [get, update]}
  - {apiGroups: ["infrastructure.cluster.x-k8s.io"], resources: ["*"], verbs: [list, watch]}
clusterAPIRead:
  - {apiGroups: ["cluster.x-k8s.io"], resources: ["machines"], verbs: [list, watch]}
  - {apiGroups: ["cluster.x-k8s.io"], resources: ["machinedeployments"], verbs: [list, watch]}
  - {apiGroups: ["cluster.x-k8s.io"], resources: ["machinesets"], verbs: [list, watch]}
  - {apiGroups: ["cluster.x-k8s.io"], resources: ["machinepools"], verbs: [list, watch]}
  - {apiGroups: ["infrastructure.cluster.x-k8s.io"], resources: ["*"], verbs: [list, watch]}
machineAPI:
  - {apiGroups: ["machine.openshift.io"], resources: ["machines"], verbs: [list, watch]}
  - {apiGroups: ["machine.openshift.io"], resources: ["machinesets"], verbs: [list, watch]}
  - {apiGroups: ["machine.openshift.io"], resources: ["machinesets/scale"], verbs: [patch]}
  - {apiGroups: ["machine.openshift.io"], resources: ["machines"], verbs: [get, update]}
  - {apiGroups: ["machine.openshift.io"], resources: ["machinehealthchecks"], verbs: [list, watch]}
machineAPIRead:
  - {apiGroups: ["machine.openshift.io"], resources: ["machines"], verbs: [list, watch]}
  - {apiGroups: ["machine.openshift.io"], resources: ["machinesets"], verbs: [list, watch]}
  - {apiGroups: ["machine.openshift.io"], resources: ["machinehealthchecks"], verbs: [list, watch]}
enable-provisioning-requests:
  - {apiGroups: [""], resources: ["podtemplates"], verbs: [list, watch]}
  - {apiGroups: ["autoscaling.x-k8s.io"], resources: ["provisioningrequests"], verbs: [list, watch]}
  - {apiGroups: ["autoscaling.x-k8s.io"], resources: ["provisioningrequests/status"], verbs: [update]}
  - {apiGroups: ["autoscaling.x-k8s.io"], resources: ["provisioningrequests"], verbs: [delete]}
enable-provisioning-requests-read:
  - {apiGroups: [""], resources: ["podtemplates"], verbs: [list, watch]}
  - {apiGroups: ["autoscaling.x-k8s.io"], resources: ["provisioningrequests"], verbs: [list, watch]}
capacity-buffer-controller-enabled:
  - {apiGroups: [""], resources: ["podtemplates"], verbs: [list, watch]}
  - {apiGroups: ["autoscaling.x-k8s.io"], resources: ["capacitybuffers"], verbs: [list, watch]}
  - {apiGroups: ["autoscaling.x-k8s.io"], resources: ["capacitybuffers/status"], verbs: [update]}
  - {apiGroups: ["apps"], resources: ["deployments"], verbs: [list, watch]}
  - {apiGroups: [""], resources: ["resourcequotas"], verbs: [list, watch]}
capacity-buffer-controller-enabled-read:
  - {apiGroups: [""], resources: ["podtemplates"], verbs: [list, watch]}
  - {apiGroups: ["autoscaling.x-k8s.io"], resources: ["capacitybuffers"], verbs: [list, watch]}
  - {apiGroups: ["apps"], resources: ["deployments"], verbs: [list, watch]}
  - {apiGroups: [""], resources: ["resourcequotas"], verbs: [list, watch]}
capacity-buffer-pod-injection-enabled:
  - {apiGroups: [""], resources: ["podtemplates"], verbs: [list, watch]}
  - {apiGroups: ["autoscaling.x-k8s.io"], resources: ["capacitybuffers"], verbs: [list, watch]}
  - {apiGroups: ["autoscaling.x-k8s.io"], resources: ["capacitybuffers/status"], verbs: [update]}
capacity-buffer-pod-injection-enabled-read:
  - {apiGroups: [""], resources: ["podtemplates"], verbs: [list, watch]}
  - {apiGroups: ["autoscaling.x-k8s.io"], resources: ["capacitybuffers"], verbs: [list, watch]}
capacity-quotas-enabled:
  - {apiGroups: ["autoscaling.x-k8s.io"], resources: ["capacityquotas"], verbs: [list, watch]}
  - {apiGroups: ["autoscaling.x-k8s.io"], resources: ["capacityquotas/status"], verbs: [patch]}
capacity-quotas-enabled-read:
  - {apiGroups: ["autoscaling.x-k8s.io"], resources: ["capacityquotas"], verbs: [list, watch]}
