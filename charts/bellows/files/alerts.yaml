# The chart puts the labels of the release's Service between each pair of braces that names it.
- alert: BellowsHasNoLeader
  expr: absent(bellows_leader{RELEASE} == 1)
  for: 10m
  labels: {severity: critical}
  annotations:
    summary: No replica of Bellows is deciding, so the cluster is not scaled.
    description: Its pods are down, or another program holds the Lease. The log names the holder.
- alert: BellowsLacksPermission
  expr: max by (namespace, service, group, resource) (bellows_missing_permissions{RELEASE}) > 0
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: Bellows lacks a permission on {{ $labels.resource }}.
    description: The log and the status ConfigMap give the rule to add.
- alert: BellowsProviderFails
  expr: bellows_provider_up{RELEASE} == 0
  for: 10m
  labels: {severity: critical}
  annotations:
    summary: Bellows cannot list its groups, so the cluster is not scaled.
    description: The log and the status ConfigMap give the provider's error.
- alert: BellowsProviderDenies
  expr: max by (namespace, service, call) (bellows_provider_denied{RELEASE}) > 0
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: The provider refuses the call {{ $labels.call }} for want of credentials or a permission.
    description: The status ConfigMap gives the error and its fix.
- alert: BellowsClusterUnhealthy
  expr: cluster_autoscaler_cluster_safe_to_autoscale{RELEASE} == 0
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: Too many nodes are unready for Bellows to act.
    description: It goes on once the share of unready nodes is under --max-total-unready-percentage.
- alert: BellowsPodsStuck
  expr: sum by (namespace, service, reason) (bellows_pending_pods{RELEASE,verdict="stuck"}) > 0
  for: 20m
  labels: {severity: warning}
  annotations:
    summary: '{{ $value }} pending pods get no node: {{ $labels.reason }}.'
    description: Each pod's events give the cause and its fix.
- alert: BellowsPurchasesFail
  expr: sum by (namespace, service, reason) (increase(cluster_autoscaler_failed_scale_ups_total{RELEASE}[1h])) > 2
  labels: {severity: warning}
  annotations:
    summary: 'Purchases of nodes keep failing: {{ $labels.reason }}.'
    description: The status ConfigMap names the groups and their errors.
- alert: BellowsRepeatsItself
  expr: sum by (namespace, service, reason) (increase(bellows_repeated_waste_total{RELEASE}[7h])) > 0
  labels: {severity: warning}
  annotations:
    summary: 'Bellows has backed off from an action that keeps failing to pay: {{ $labels.reason }}.'
    description: The log's "back-off warned" and bellows history name the group, node or workload, and the fix.
- alert: BellowsPausedForLong
  expr: bellows_paused{RELEASE} == 1
  for: 24h
  labels: {severity: info}
  annotations:
    summary: Bellows has been paused for a day, so no node is removed.
    description: bellows resume ends the pause.
