package flags

import (
	"k8s.io/apimachinery/pkg/runtime"
)

// flag is one row of the table.
type flag struct {
	name  string
	value value
	// initial is the default, as a user would write it. Empty leaves the zero value.
	initial string
	rank    rank
	help    string
}

// rank says how much a flag matters.
type rank int

const (
	common rank = iota // honoured, and shown by --help
	rare               // honoured
	always             // a switch for what Bellows always does: only turning it off has no effect
	inert              // parsed, and named in the notice
)

// section is a heading and its flags.
type section struct {
	title string
	// live marks flags that matter only to a controller on a real cluster.
	live  bool
	flags []flag
}

// table lists every flag, bound to the given Settings. Given flags are applied in this order, so an old name
// stands before the name that outranks it.
func table(s *Settings) []section {
	return append([]section{
		{"Groups", false, groupFlags(s)},
		{"Cluster", false, clusterFlags(s)},
		{"Running", true, runFlags(s)},
		{"Limits", false, limitFlags(s)},
		{"Growing", false, growFlags(s)},
		{"Requests, buffers and quotas", false, capacityFlags(s)},
		{"Shrinking", false, shrinkFlags(s)},
		{"Consolidating", false, consolidateFlags(s)},
		{"Replacing", false, replaceFlags(s)},
		{"Disruption windows", false, windowFlags(s)},
		{"Draining", true, drainFlags(s)},
		{"Descheduling", false, policyFlags(s)},
		{"Health and back-off", false, healthFlags(s)},
		{"Status, events and metrics", true, reportFlags(s)},
		{"Leader election", true, leaseFlags(s)},
		{"Logging", true, logFlags(s)},
	}, inertSections()...)
}

func clusterFlags(s *Settings) []flag {
	c := &s.Client
	return []flag{
		{"kubeconfig", str(&c.Kubeconfig).as("FILE"), "", common, "The cluster's kubeconfig"},
		{"context", str(&c.Context).as("NAME"), "", common, "The kubeconfig's context, if not its current one"},
		{"namespace", scalar(&s.Control.Namespace, "NAME", parseNamespace), "kube-system", common,
			"Holds the Lease and the status and priority ConfigMaps"},
		{"scheduler-config-file", scalar(&s.Control.Plan.Scheduler, "FILE", readSchedulerConfig), "", rare,
			"The scheduler's KubeSchedulerConfiguration, if it is not the default one"},
		{"scheduler-profile", schedulerProfile(&s.Control.Plan.Scheduler), "", rare,
			"The profile of OpenShift's Scheduler. The operator sets it, and plan reads it from a must-gather"},
		{"feature-gates", schedulerGates(&s.Control.Plan.Scheduler), "", rare,
			"The scheduler's feature gates, where they are not the defaults of its version"},
		{"kubernetes", str(&c.Server).as("URL"), "", rare, "The API server, if there is no kubeconfig"},
		{"kube-api-content-type", oneOf(&c.ContentType, runtime.ContentTypeProtobuf, runtime.ContentTypeJSON).as("TYPE"),
			runtime.ContentTypeProtobuf, rare, "Encoding of requests to the API server"},
		{"kube-client-qps", number(&c.QPS), "200", rare, "Requests a second to the API server (cluster-autoscaler: 5)"},
		{"kube-client-burst", count(&c.Burst), "400", rare, "Requests in a burst (cluster-autoscaler: 10)"},
	}
}

func runFlags(s *Settings) []flag {
	return []flag{
		{"dry-run", boolean(&s.Control.DryRun), "", common,
			"Log each action once and write nothing, so as to shadow another autoscaler"},
		{"scan-interval", period(&s.Control.ScanInterval), "10s", rare,
			"Longest that a change waits for a decision to shrink, or 1m on busy nodes or in a mass scale-down. Growth does not wait"},
	}
}

func limitFlags(s *Settings) []flag {
	p := &s.Control.Plan
	return []flag{
		{"max-nodes-total", count(&p.Limits.MaxNodes), "0", common,
			"Most nodes in the cluster, those in no group included; 0 is no limit"},
		{"cores-total", scalar(&p.Limits.Cores, "MIN:MAX", parseRange), "0:320000", common, "Cores in the cluster"},
		{"memory-total", scalar(&p.Limits.MemoryGiB, "MIN:MAX", parseRange), "0:6400000", common,
			"Memory in the cluster, in GiB"},
		{"gpu-total", gpuLimits(&p.Limits.GPUs), "", common, "GPUs of one type in the cluster"},
		{"enforce-node-group-min-size", boolean(&p.ScaleUp.EnforceMinSize), "", common,
			"Grow groups that are under their minimum"},
		{"max-nodes-per-scaleup", count(&p.ScaleUp.MaxNodesPerScaleUp), "1000", rare, "Most nodes in one scale-up"},
	}
}

func growFlags(s *Settings) []flag {
	p := &s.Control.Plan
	g, b := &p.ScaleUp, &p.ScaleUp.Balance
	return []flag{
		{"expander", scalar(&g.Expanders, "NAME,...", parseExpanders), "", common,
			"Choose among groups by priority, least-waste, least-nodes, most-pods, price, grpc or random, " +
				"in the order given. Unset, the lowest price decides (cluster-autoscaler: least-waste)"},
		{"grpc-expander-url", str(&s.Expander.URL).as("ADDRESS"), "", rare, "The server of the grpc expander"},
		{"grpc-expander-cert", str(&s.Expander.Cert).as("FILE"), "", rare,
			"The certificate by which to trust that server"},
		{"expendable-pods-priority-cutoff", integer(&p.ExpendableBelow), "-10", common,
			"Pods of a lower priority neither cause growth nor keep a node"},
		{"new-pod-scale-up-delay", duration(&g.NewPodDelay), "0s", common, "Add no node for a pod younger than this"},
		{"headroom", spareRoom(&p.Headroom), "", common,
			"Keep room free for new pods: 15% of what is requested, or replicas=4,cpu=2,memory=4Gi. " +
				"Add selector=LABEL=VALUE for some nodes only, and during=WINDOW for some times only"},
		{"balance-similar-node-groups", boolean(&b.Enabled), "", common, "Share a scale-up among similar groups"},
		{"balancing-ignore-label", strs(&b.IgnoredLabels).as("KEY"), "", rare,
			"A label in which similar groups may differ"},
		{"balancing-label", strs(&b.Labels).as("KEY"), "", rare,
			"Groups are similar if they agree in these labels, whatever else differs"},
		{"memory-difference-ratio", ratio(&b.MemoryRatio), "0.015", rare,
			"How far similar groups may differ in memory capacity"},
		{"max-allocatable-difference-ratio", ratio(&b.AllocatableRatio), "0.05", rare,
			"How far similar groups may differ in allocatable resources"},
		{"max-free-difference-ratio", ratio(&b.FreeRatio), "0.05", rare,
			"How far similar groups may differ in what DaemonSets leave free"},
		{"scale-up-from-zero", boolean(&g.FromEmptyCluster), "true", rare,
			"Act even when the whole cluster has no ready node"},
		{"scale-from-unschedulable", boolean(&g.FromUnschedulable), "", rare,
			"Expect new nodes to be schedulable even if the group's template is cordoned"},
		{"node-info-cache-expire-time", duration(&g.TemplateLifetime), "87600h", rare,
			"How long a template learned from a real node is trusted"},
		{"bypassed-scheduler-names", list(&g.BypassedSchedulers), "", rare,
			"Count these schedulers' pods as pending before they have been tried"},
		{"allowed-scheduler-names", list(&g.AllowedSchedulers), "", rare, "Act only for these schedulers' pods"},
		{"nominate-nodes", boolean(&g.Nominate), "true", rare,
			"Steer a burst of pods onto its new nodes through status.nominatedNodeName, so that it needs fewer"},
		{"enable-proactive-scaleup", boolean(&g.Proactive), "", rare,
			"Add nodes for replicas that a ReplicaSet, StatefulSet or Job has yet to create"},
		{"pod-injection-limit", count(&g.PodInjectionLimit), "5000", rare,
			"Most pods, real and expected, for --enable-proactive-scaleup"},
	}
}

func shrinkFlags(s *Settings) []flag {
	o := &s.Control.Plan.ScaleDown
	return []flag{
		{"scale-down-enabled", boolean(&o.Enabled), "true", common, "Remove unneeded nodes"},
		{"scale-down-utilization-threshold", ratio(&o.Threshold), "0.5", common,
			"A node may go if its pods request at most this share of its CPU and memory"},
		{"scale-down-gpu-utilization-threshold", ratio(&o.GPUThreshold), "0.5", common,
			"The same for the GPUs of a GPU node"},
		{"scale-down-unneeded-time", duration(&o.UnneededTime), "10m", common,
			"How long a node must be unneeded before it goes"},
		{"scale-down-unready-enabled", boolean(&o.UnreadyEnabled), "true", rare,
			"Remove unneeded nodes that are not ready"},
		{"scale-down-unready-time", duration(&o.UnreadyTime), "20m", common,
			"How long a node that is not ready must be unneeded before it goes"},
		{"scale-down-delay-after-add", duration(&o.DelayAfterAdd), "10m", common,
			"Remove nothing for this long after a scale-up"},
		{"scale-down-delay-after-delete", duration(&o.DelayAfterDelete), "0s", rare,
			"Remove nothing for this long after a removal"},
		{"scale-down-delay-after-failure", duration(&o.DelayAfterFailure), "3m", rare,
			"Remove nothing for this long after a failed removal, or only keep that node if a PDB or a new pod stopped it"},
		{"scale-down-delay-type-local", boolean(&o.DelaysPerGroup), "", rare,
			"Keep those three delays for each group, not for the cluster"},
		{"ignore-daemonsets-utilization", optional(&o.IgnoreDaemonSets), "", common,
			"Leave DaemonSet pods out of utilization. Unset, they count, but never keep a node that has no other pods"},
		{"ignore-mirror-pods-utilization", boolean(&o.IgnoreMirrorPods), "", rare,
			"Leave static pods out of utilization"},
		{"skip-nodes-with-system-pods", boolean(&o.SkipSystemPods), "true", common,
			"Keep a node that runs a kube-system pod with no PodDisruptionBudget"},
		{"blocking-system-pod-distruption-timeout", duration(&o.SystemPodTimeout), "1h", rare,
			"Age at which such a pod stops keeping its node"},
		{"skip-nodes-with-local-storage", boolean(&o.SkipLocalStorage), "true", common,
			"Keep a node that runs a pod with an emptyDir or hostPath volume"},
		{"skip-nodes-with-custom-controller-pods", boolean(&o.SkipCustomControllers), "true", common,
			"Keep a node that runs a pod of a controller that is not Kubernetes' own"},
		{"replace-pods-first", boolean(&s.Control.Plan.ReplacePodsFirst), "", common,
			"Evict a Deployment's pod only once its replacement is ready. Needs to patch pods and to get Deployments"},
		{"min-replica-count", count(&o.MinReplicas), "0", rare,
			"Keep a node that runs a pod of a ReplicaSet with fewer replicas than this"},
		{"max-job-wait", duration(&o.MaxJobWait), "24h", common,
			"Longest that an unneeded node is closed to let its jobs finish; 0 evicts them (cluster-autoscaler: 0)"},
		{"node-deletion-candidate-ttl", duration(&o.CandidateTTL), "0s", rare,
			"After a restart, do not resume unneeded timers older than this; 0 is no limit"},
	}
}

func consolidateFlags(s *Settings) []flag {
	o := &s.Control.Plan.Consolidate
	return []flag{
		{"consolidate", boolean(&o.Enabled), "", common,
			"Also remove nodes above the utilization threshold, and replace nodes with fewer or cheaper ones"},
		{"consolidate-min-saving", ratio(&o.MinSaving), "0.1", common,
			"Moving a pod for that must save this share of what the pod costs to run"},
		{"consolidate-max-nodes", count(&o.MaxNodes), "10", common,
			"With --consolidate, most nodes that are drained at once. --max-drain-parallelism holds too"},
	}
}

func drainFlags(s *Settings) []flag {
	c := &s.Control
	return []flag{
		{"max-empty-bulk-delete", count(&c.MaxRemovals), "", rare, "Old name of --max-scale-down-parallelism"},
		{"max-scale-down-parallelism", count(&c.MaxRemovals), "10", common, "Most nodes being removed at once"},
		{"max-drain-parallelism", count(&c.MaxDrains), "10", common,
			"Most of those that have pods to evict (cluster-autoscaler: 1)"},
		{"max-graceful-termination-sec", scalar(&c.Grace, "SECONDS", parseGrace), "600", common,
			"Cap on a pod's grace period; 0 is no cap"},
		{"drain-priority-config", graceBands(&c.Grace), "", rare,
			"Evict in bands of rising priority, each with its own cap on the grace period"},
		{"max-pod-eviction-time", duration(&c.EvictionTime), "2m", rare, "How long a refused eviction is tried again"},
		{"cordon-node-before-terminating", boolean(&c.Cordon), "true", rare, "Cordon a node as well as tainting it"},
		{"daemonset-eviction-for-empty-nodes", boolean(&c.EvictDaemonsEmpty), "", rare,
			"Evict DaemonSet pods from a node that has no others"},
		{"daemonset-eviction-for-occupied-nodes", boolean(&c.EvictDaemonsOccupied), "true", rare,
			"Evict DaemonSet pods from a node that is drained"},
		{"max-bulk-soft-taint-count", softTaints(&c.SoftTaints, &c.Plan.NoSoftTaints), "10", rare,
			"Most PreferNoSchedule taints changed in one scan; 0 turns them off"},
		{"soft-taint-surplus-nodes", boolean(&c.Plan.ScaleDown.TaintSurplus), "true", rare,
			"Also give that taint to the nodes above the threshold that can be spared next, so that rollouts empty them"},
		{"pod-deletion-cost", boolean(&c.DeletionCost), "", common,
			"Annotate the pods of unneeded and surplus nodes so that ReplicaSets scale in there first; needs to patch pods"},
		{"node-delete-delay-after-taint", duration(&c.DelayAfterTaint), "5s", rare,
			"Wait between tainting a node and draining it"},
		{"node-deletion-delay-timeout", duration(&c.DeletionDelay), "2m", rare,
			"Longest wait for a node's delay-deletion annotations to go"},
		{"volume-detach-timeout", duration(&c.DetachTime), "2m", common,
			"Longest wait for a drained node's volumes to detach before its machine is deleted"},
	}
}

func healthFlags(s *Settings) []flag {
	h := &s.Control.Plan.Health
	return []flag{
		{"max-node-provision-time", period(&h.ProvisionTime), "15m", common,
			"Give up on a machine that has no node after this long"},
		{"max-node-startup-time", duration(&h.StartupTime), "15m", rare,
			"Age until which a node that is not ready counts as starting"},
		{"max-total-unready-percentage", percent(&h.MaxUnreadyPercent), "45", rare,
			"Stop when more than this share of nodes, and more than --ok-total-unready-count, are not ready"},
		{"ok-total-unready-count", count(&h.OKUnreadyCount), "3", rare,
			"Nodes that may be unready, whatever their share"},
		{"initial-node-group-backoff-duration", duration(&h.InitialBackoff), "5m", rare,
			"How long a group is passed over after its first failure"},
		{"max-node-group-backoff-duration", duration(&h.MaxBackoff), "30m", rare, "The longest that this doubles to"},
		{"node-group-backoff-reset-timeout", duration(&h.BackoffReset), "3h", rare,
			"Time without a failure after which it starts afresh"},
		{"force-delete-unregistered-nodes", boolean(&h.ForceDeleteUnregistered), "", rare,
			"Delete machines that never registered even below the group's minimum"},
		{"force-delete-failed-nodes", boolean(&h.ForceDeleteFailed), "", rare,
			"Delete machines that failed even below the group's minimum"},
		{"ignore-taint", strs(&h.StartupTaints).as("KEY"), "", rare, "Old name of --startup-taint"},
		{"startup-taint", strs(&h.StartupTaints).as("KEY"), "", common, "A taint that marks a node as still starting"},
		{"startup-taint-prefix", strs(&h.StartupTaintPrefixes).as("PREFIX"), "", rare,
			"The same, by the start of the key"},
		{"status-taint", strs(&h.StatusTaints).as("KEY"), "", rare, "A taint that new nodes are not expected to have"},
	}
}

func reportFlags(s *Settings) []flag {
	r, v := &s.Reporting, &s.Server
	return []flag{
		{"address", scalar(&v.Address, "HOST:PORT", parseAddress), ":8085", common,
			"Serves /metrics, /health-check and /readyz"},
		{"web-address", scalar(&v.WebAddress, "HOST:PORT", parseAddress), "127.0.0.1:8087", common,
			"Serves the web page and bellows explain, which show workload names to anyone who can connect. " +
				"Empty turns them off"},
		{"write-status-configmap", boolean(&r.WriteStatus), "true", rare,
			"Keep the status ConfigMap, and record events on it"},
		{"status-config-map-name", scalar(&r.StatusName, "NAME", parseName),
			"cluster-autoscaler-status", rare, "Its name"},
		{"record-duplicated-events", boolean(&r.DuplicateEvents), "", rare,
			"Record an event even if the object had a like one in the last five minutes"},
		{"emit-per-nodegroup-metrics", boolean(&r.PerGroupMetrics), "", common,
			"Add the metrics that have a node_group label"},
		{"max-inactivity", duration(&v.MaxInactivity), "10m", rare,
			"Fail /health-check when the loop has not run for this long"},
		{"max-failing-time", duration(&v.MaxFailing), "15m", rare,
			"Fail /health-check when the loop has not succeeded for this long"},
		{"max-startup-time", duration(&v.MaxStartup), "20m", rare, "Replaces both until the first success"},
		{"debugging-snapshot-enabled", boolean(&v.Snapshot), "", rare,
			"Serve /snapshotz: the nodes, pods and templates of the latest decision"},
		{"profiling", boolean(&v.Profiling), "", rare, "Serve /debug/pprof/"},
	}
}

func leaseFlags(s *Settings) []flag {
	l := &s.Lease
	return []flag{
		{"leader-elect", boolean(&l.Enabled), "true", common, "Act only while holding the Lease"},
		{"leader-elect-resource-name", scalar(&l.Name, "NAME", parseName), "cluster-autoscaler", rare,
			"The Lease's name"},
		{"leader-elect-resource-lock", oneOf(new(string), "leases"), "leases", rare,
			"The kind of lock; there is no other"},
		{"leader-elect-lease-duration", duration(&l.Duration), "15s", rare,
			"How long a standby waits for a silent leader"},
		{"leader-elect-renew-deadline", duration(&l.RenewDeadline), "10s", rare,
			"How long a leader tries to renew before it stops"},
		{"leader-elect-retry-period", duration(&l.RetryPeriod), "2s", rare, "Time between attempts"},
	}
}

func logFlags(s *Settings) []flag {
	l := &s.Logging
	return []flag{
		{"v", count(&l.Verbosity), "0", common, "Verbosity; 5 adds each node's utilization and verdict"},
		{"logging-format", orDefault(oneOf(&l.Format, "text", "json")), "text", common, "text or json"},
		{"logtostderr", l.klog("logtostderr", boolean(nil)), "true", rare, "Log to standard error, not to files"},
		{"alsologtostderr", l.klog("alsologtostderr", boolean(nil)), "", rare,
			"Log to standard error as well as to files"},
		{"stderrthreshold", l.klog("stderrthreshold", severity()), "INFO", rare,
			"Lowest severity that reaches standard error"},
		{"alsologtostderrthreshold", l.klog("alsologtostderrthreshold", severity()), "", rare,
			"The same, with --alsologtostderr"},
		{"legacy-stderr-threshold-behavior", l.klog("legacy_stderr_threshold_behavior", boolean(nil)), "false", rare,
			"Let --logtostderr override --stderrthreshold"},
		{"log-file", l.klog("log_file", str(nil).as("FILE")), "", rare, "With --logtostderr=false, the file to log to"},
		{"log-dir", l.klog("log_dir", str(nil).as("DIR")), "", rare, "With --logtostderr=false, the directory to log to"},
		{"log-file-max-size", l.klog("log_file_max_size", count(nil)), "1800", rare, "Largest log file, in MiB"},
		{"log-flush-frequency", period(&l.FlushEvery), "5s", rare, "Time between flushes of log files"},
		{"one-output", l.klog("one_output", boolean(nil)), "", rare,
			"Write each line only to the file of its own severity"},
		{"skip-headers", l.klog("skip_headers", boolean(nil)), "", rare,
			"Leave out each line's severity, time and source"},
		{"skip-log-headers", l.klog("skip_log_headers", boolean(nil)), "", rare,
			"Leave out the heading of each log file"},
		{"add-dir-header", l.klog("add_dir_header", boolean(nil)), "", rare,
			"Give each line's source with its directory"},
	}
}
