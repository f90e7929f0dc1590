package flags

import (
	"maps"
	"slices"
)

// inertSections lists the flags that are checked for their type and change nothing.
func inertSections() []section {
	var (
		on    = boolean(nil)
		whole = integer(nil)
		span  = scalar(nil, "DURATION", parseSignedDuration)
		word  = str(nil)
	)
	return []section{
		{title: "Always on", flags: ranked(always, map[string]value{
			"check-capacity-batch-processing":    on,
			"enable-csi-node-aware-scheduling":   on,
			"enable-dynamic-resource-allocation": on,
			"force-ds":                           on,
		})},
		{title: "Not supported", flags: ranked(inert, map[string]value{
			"capacity-buffer-pod-dry-run-enabled": on,
		})},
		{title: "Specific to cluster-autoscaler's internals", flags: ranked(inert, internals(on, whole, span, word))},
		{title: "Of other cluster-autoscaler releases", flags: ranked(inert, map[string]value{
			"enable-graceful-degradation":                  on,
			"enable-inter-pod-affinity-hostname-fast-path": on,
			"filter-out-schedulable-pods-uses-packing":     on,
			"gce-expander-ephemeral-storage-support":       on,
			"max-autoprovisioned-node-group-count":         whole,
			"node-autoprovisioning-enabled":                on,
			"parallel-drain":                               on,
			"pending-pods-batching-timeout":                span,
			"scale-up-from-zero-default-arch":              word,
			"scheduler-verbosity":                          whole,
		})},
	}
}

func internals(on, whole, span, word value) map[string]value {
	return map[string]value{
		"async-node-groups":                                  on,
		"bulk-mig-instances-listing-enabled":                 on,
		"check-capacity-provisioning-request-batch-timebox":  span,
		"check-capacity-provisioning-request-max-batch-size": whole,
		"provisioning-request-max-backoff-cache-size":        whole,
		"cloud-provider-gce-l7lb-src-cidrs":                  word,
		"cloud-provider-gce-lb-src-cidrs":                    word,
		"cluster-name":                                       word,
		"cluster-snapshot-parallelism":                       whole,
		"dynamic-node-delete-delay-after-taint-enabled":      on,
		"estimator":                                          word,
		"fastpath-binpacking-enabled":                        on,
		"frequent-loops-enabled":                             on,
		"gce-concurrent-refreshes":                           whole,
		"gce-mig-instances-min-refresh-wait-time":            span,
		"leader-elect-resource-namespace":                    word,
		"log-backtrace-at":                                   word,
		"log-json-info-buffer-size":                          word,
		"log-json-split-stream":                              on,
		"log-text-info-buffer-size":                          word,
		"log-text-split-stream":                              on,
		"max-binpacking-time":                                span,
		"max-bulk-soft-taint-time":                           span,
		"max-node-skip-eval-time-tracker-enabled":            on,
		"max-nodegroup-binpacking-duration":                  span,
		"node-deletion-batcher-interval":                     span,
		"node-removal-latency-tracking-enabled":              on,
		"parallel-scale-up":                                  on,
		"predicate-parallelism":                              whole,
		"salvo-scale-up":                                     on,
		"salvo-scale-up-budget":                              span,
		"scale-down-candidates-pool-min-count":               whole,
		"scale-down-candidates-pool-ratio":                   number(nil),
		"scale-down-non-empty-candidates-count":              whole,
		"scale-down-simulation-timeout":                      span,
		"scaleup-simulation-for-skipped-node-groups-enabled": on,
		"unremovable-node-recheck-timeout":                   span,
		"vmodule":                                            word,
	}
}

func ranked(r rank, values map[string]value) []flag {
	var rows []flag
	for _, name := range slices.Sorted(maps.Keys(values)) {
		rows = append(rows, flag{name: name, value: values[name], rank: r})
	}
	return rows
}
