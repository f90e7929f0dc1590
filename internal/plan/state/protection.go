package state

import (
	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// Protection is the drain rules that apply to a pod by its spec, all of which safe-to-evict: "true" waives.
type Protection struct {
	NoController, CustomController, NotSafeToEvict, LocalStorage bool
	// System alone has a time limit.
	System bool
}

// ProtectionOf says which rules keep a pod from being evicted. As in cluster-autoscaler, a system pod's local storage
// does not count.
func (in *Input) ProtectionOf(p *cluster.Pod) Protection {
	if p.SafeToEvict == cluster.EvictAllowed {
		return Protection{}
	}
	o := &in.Options.ScaleDown
	system := o.SkipSystemPods && p.Namespace == "kube-system" && len(in.Snapshot.PDBsOf(p.Class)) == 0
	return Protection{
		NoController:     p.Owner.Kind == "",
		CustomController: p.Owner.Kind != "" && !p.Owner.Replicated() && o.SkipCustomControllers,
		NotSafeToEvict:   p.SafeToEvict == cluster.EvictForbidden,
		LocalStorage:     !system && o.SkipLocalStorage && len(p.LocalVolumes) > 0,
		System:           system,
	}
}

// KeepsNodeForGood reports whether a workload's pod is not expected to end, and is protected with no time limit.
func (c *Cluster) KeepsNodeForGood(p *cluster.Pod) bool {
	ends := p.Owner.Kind == "Job" || p.SafeToEvict == cluster.EvictOnCompletion
	if ends || p.Daemon || p.Mirror || plan.IsPlaceholder(p) || c.Expendable(p.Class) {
		return false
	}
	until, protected := p.Undisruptable(c.Now)
	lasting := c.ProtectionOf(p)
	lasting.System = false
	return protected && until.IsZero() || lasting != Protection{}
}
