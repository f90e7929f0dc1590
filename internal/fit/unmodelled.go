package fit

import (
	"fmt"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/podspec"
)

const (
	// ReasonClaimsUnknown is given to a pod whose volumes or devices depend on objects that the Snapshot lacks.
	ReasonClaimsUnknown cluster.Reason = "ClaimsUnknown"
	// ReasonTooManyRules is given to a pod whose spec is so large that judging it would hold up all others.
	ReasonTooManyRules cluster.Reason = "TooManyRules"
)

// Unmodelled says why the engine cannot judge a pod, such as claims that we may not read. Nil means it can.
func (e *Engine) Unmodelled(p *cluster.Pod) *cluster.Finding {
	if p.Oversized {
		return &cluster.Finding{
			Reason: ReasonTooManyRules,
			Message: fmt.Sprintf(
				"its spec has more than %d entries that bear on scheduling, which Bellows does not model", podspec.MaxRules),
			Fix: "give it fewer affinity terms, selector values, tolerations, host ports, volumes or resources",
		}
	}
	// Unseen rules hold back only a move. A pending pod has nothing to lose, and a rule seldom taints a new node.
	unseenTaints := p.Node != "" && e.mayMissTaintRules(p)
	if len(p.Disks)+len(p.Claims) == 0 && !unseenTaints {
		return nil
	}
	needed, wanted := e.kindsBehind(p)
	if unseenTaints {
		wanted = append(wanted, cluster.DeviceTaintRules)
	}
	for i, kind := range append(needed, wanted...) {
		f := &cluster.Finding{
			Reason: ReasonClaimsUnknown, Message: fmt.Sprintf("where it can run depends on %s, which ", kind),
		}
		switch access := e.snap.Access[kind]; {
		case access == cluster.Forbidden:
			f.Message += "Bellows may not read"
			f.Fix = fmt.Sprintf("grant get, list and watch on %s", kind)
		case access == cluster.Loading:
			f.Message += "have not been listed yet"
		case i >= len(needed) || access == cluster.Known:
			continue
		case access == cluster.Unserved:
			f.Message += "the server does not offer in a version that Bellows reads"
		default:
			f.Message += "the dump lacks"
			f.Fix = fmt.Sprintf("add the output of kubectl get %s -A -o yaml", kind)
		}
		return f
	}
	return nil
}

// kindsBehind lists the kinds that decide where a pod's claims can be met: those of which there must be some, and
// those of which a cluster may well have none.
func (e *Engine) kindsBehind(p *cluster.Pod) (needed, wanted []cluster.Kind) {
	for i := range p.Disks {
		v := &p.Disks[i]
		if v.PersistentVolumeClaim != nil {
			needed = append(needed, cluster.VolumeClaims)
		}
		wanted = append(wanted, cluster.CSINodes)
		c := e.claimOf(p, v)
		if c.pvc == nil {
			continue
		}
		if c.bound() {
			needed = append(needed, cluster.Volumes)
		}
		if !c.bound() || c.ephemeral { // its replacement's is made anew
			needed = append(needed, cluster.StorageClasses)
			wanted = append(wanted, cluster.VolumeClaims, cluster.Volumes, cluster.CSIDrivers)
			if class := e.snap.Storage.Classes[c.className()]; class != nil && tracksCapacity(&e.snap.Storage, class) {
				needed = append(needed, cluster.StorageCapacities)
			}
		}
	}
	if len(p.Claims) > 0 {
		needed = append(needed, cluster.ResourceClaims, cluster.DeviceClasses, cluster.ResourceSlices)
	}
	return needed, wanted
}
