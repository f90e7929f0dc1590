# The operator's own permissions, beside those of rules.yaml that it grants to its operands.
wide:
  - {apiGroups: [autoscaling.openshift.io, operator.openshift.io], resources: [clusterautoscalers, machineautoscalers, kubedeschedulers], verbs: [list, watch, patch]}
  - {apiGroups: [autoscaling.openshift.io, operator.openshift.io], resources: [clusterautoscalers/status, machineautoscalers/status, kubedeschedulers/status], verbs: [patch]}
  - {apiGroups: [machine.openshift.io, cluster.x-k8s.io], resources: [machinesets, machinedeployments, machinepools], verbs: [patch]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [descheduler-policy], verbs: [list, watch]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], verbs: [create, list, watch]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], resourceNames: [autoscaling.openshift.io], verbs: [get, update, delete]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], verbs: [create]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], resourceNames: [bellows-operand-cluster-autoscaler, bellows-operand-descheduler], verbs: [get, update, delete]}
  - {apiGroups: [config.openshift.io], resources: [infrastructures, featuregates, schedulers], verbs: [list, watch]}
  - {apiGroups: [config.openshift.io], resources: [apiservers], verbs: [get, list, watch]}
  - {apiGroups: [kubevirt.io], resources: [virtualmachineinstances], verbs: [list]}
  - {apiGroups: [config.openshift.io], resources: [clusteroperators], verbs: [get, create]}
  - {apiGroups: [config.openshift.io], resources: [clusteroperators/status], resourceNames: [cluster-autoscaler], verbs: [patch]}
  - {apiGroups: [route.openshift.io], resources: [routes], resourceNames: [prometheus-k8s], verbs: [get]}
  - {apiGroups: [monitoring.coreos.com], resources: [prometheuses/api], resourceNames: [k8s], verbs: [get]}
  - {apiGroups: [authentication.k8s.io, authorization.k8s.io], resources: [tokenreviews, subjectaccessreviews], verbs: [create]}
operands:
  - {apiGroups: [""], resources: [configmaps, services, serviceaccounts], verbs: &keep [get, list, watch, create, update, delete]}
  - {apiGroups: [""], resources: [endpoints, pods], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [deployments], verbs: *keep}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: *keep}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: *keep}
  - {apiGroups: [monitoring.coreos.com], resources: [servicemonitors, prometheusrules], verbs: *keep}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
home:
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [""], resources: [secrets], verbs: [create, list, watch]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [bellows-operator-cert], verbs: [get, update]}
