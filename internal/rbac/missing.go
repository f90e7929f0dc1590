package rbac

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Reach is how much the lack of a permission holds back. The lower it is, the more.
type Reach int

// The reaches.
const (
	Everything Reach = iota
	Actions          // every removal, move or resize of some kind
	Details
	SomePods // only those with volumes or devices, of which a cluster may have none
)

// Reach says how much is held back without the permission.
func (p Permission) Reach() Reach {
	switch {
	case p.Kind == cluster.Nodes, p.Kind == cluster.Pods, p.Feature == LeaderElection:
		return Everything
	case p.Kind == cluster.Namespaces, p.Feature == ScaleDown, p.Feature == Machines, p.Resource == "pods/eviction":
		return Actions
	case p.Feature == Volumes, p.Feature == Devices:
		return SomePods
	}
	return Details
}

// ByReach returns the permissions with those that hold back the most first.
func ByReach(missing []Permission) []Permission {
	return slices.SortedStableFunc(slices.Values(missing), func(a, b Permission) int {
		return cmp.Compare(a.Reach(), b.Reach())
	})
}

// Findings says what is missing, in the order of ByReach. The rows that hold back only some pods are apart, with one
// Finding for all that hold back the same.
func Findings(missing []Permission) (general, somePods []cluster.Finding) {
	var alike [][]Permission
	for _, p := range ByReach(missing) {
		switch i := slices.IndexFunc(alike, func(rows []Permission) bool { return rows[0].Without == p.Without }); {
		case p.Reach() != SomePods:
			general = append(general, p.Missing())
		case i >= 0:
			alike[i] = append(alike[i], p)
		default:
			alike = append(alike, []Permission{p})
		}
	}
	for _, rows := range alike {
		f := rows[0].Missing()
		if len(rows) > 1 {
			var what, rules []string
			for _, p := range rows {
				what, rules = append(what, p.allows()), append(rules, p.yaml())
			}
			f.Message = "forbidden to " + strings.Join(what, ", ") + ": " + rows[0].Without
			f.Fix = "add to the ClusterRole the rules " + strings.Join(rules, ", ")
		}
		somePods = append(somePods, f)
	}
	return general, somePods
}
