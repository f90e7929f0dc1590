package gce

import (
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider"
)

var checks = provider.Checks{
	ManagedAutoscaler: gkeAutoscaler, UnmatchedDiscovery: unmatchedPrefixes, Suggest: suggestPrefix,
}

var (
	// gkeControlPlane is a machine of GKE's control plane, and not one of a node pool.
	gkeControlPlane = regexp.MustCompile(`^gke-([0-9a-f]{12,}|.*-vm$)`)
	namePrefix      = regexp.MustCompile(`\bnamePrefix=([^,\s]+)`)
	// nameStem finds the stem that the machines of one group share, and that GKE starts the group's name with.
	nameStem = regexp.MustCompile(`^gce://[^/]+/[^/]+/([a-z][a-z0-9-]*-)[a-z0-9]{4}$`)
)

func gkeAutoscaler(host string) *cluster.Finding {
	if !gkeControlPlane.MatchString(host) {
		return nil
	}
	return &cluster.Finding{
		Message: ", which is GKE's own autoscaler. That keeps it even with autoscaling off, so this one never acts",
		Fix: "turn GKE's autoscaling off for the node pools, or both will resize them. " +
			"Then take a Lease and a status of another name, in the manifest or the chart's values too",
	}
}

func unmatchedPrefixes(discovery, groups []string) (unmatched []cluster.Finding) {
	for _, m := range namePrefix.FindAllStringSubmatch(strings.Join(discovery, " "), -1) {
		pattern, err := regexp.Compile("^" + m[1] + ".+")
		if err != nil || slices.ContainsFunc(groups, func(id string) bool { return pattern.MatchString(path.Base(id)) }) {
			continue
		}
		unmatched = append(unmatched, cluster.Finding{
			Reason: ReasonPrefixMatchesNothing, Severity: cluster.SeverityFault,
			Subject: cluster.Subject{Kind: cluster.SubjectSetting, Name: m[0]},
			Message: m[0] + " matches none of the groups in its status",
			Fix:     "take the prefix from gcloud compute instance-groups managed list",
		})
	}
	return unmatched
}

// suggestPrefix offers the nodes' own stem, if they have just one. A shorter prefix might take in another cluster's
// groups, so the choice among several is the user's.
func suggestPrefix(warning cluster.Finding, eachNode func(func(*corev1.Node)) error) *provider.Suggestion {
	wrong := warning.Subject.Name
	if warning.Reason != ReasonPrefixMatchesNothing || wrong == "" {
		return nil
	}
	var stems []string
	err := eachNode(func(n *corev1.Node) {
		if m := nameStem.FindStringSubmatch(n.Spec.ProviderID); m != nil && !slices.Contains(stems, m[1]) {
			stems = append(stems, m[1])
		}
	})
	if err != nil || len(stems) == 0 {
		return nil
	}
	s := &provider.Suggestion{Detail: "the names of this cluster's machines start with " + strings.Join(stems, ", ")}
	if len(stems) > 1 {
		return s
	}
	s.Fix = "To take the machines' own"
	s.Rewrite = func(argument string) string {
		if namePrefix.FindString(argument) != wrong {
			return argument
		}
		return strings.Replace(argument, wrong, "namePrefix="+stems[0], 1)
	}
	return s
}
