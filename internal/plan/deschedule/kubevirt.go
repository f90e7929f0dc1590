package deschedule

import (
	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// migrates reports whether a pod's eviction starts the migration of a virtual machine, which never ends on the node
// that it left.
func (cy *cycle) migrates(p *cluster.Pod) bool {
	return cy.state.Options.EvictsInBackground(p) && p.Owner.Kind == policy.VirtualMachine
}

// taintByLoad plans the soft taints that steer pods away from loaded nodes, and predicts the moves with them in place.
func (cy *cycle) taintByLoad() {
	if !cy.state.Policy.TaintsByLoad() {
		return
	}
	for _, n := range cy.state.Nodes {
		load := cy.judge.Load(n.ID)
		tainted := *cy.sim.Node(n.ID)
		var changed bool
		if tainted.Taints, changed = load.Taint(tainted.Taints); !changed || n.State == plan.NodeLeaving {
			continue
		}
		cy.Loads = append(cy.Loads, plan.NodeLoad{Node: n.Node, Load: load})
		if cy.sim.Ready.Has(n.ID) {
			cy.sim.Replace(n.ID, &tainted)
		}
	}
}
