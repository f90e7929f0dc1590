package sim

import (
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/provider/gce"
)

// Another cluster shares the project, and names its groups as we do. Its machines never become nodes of ours.

// foreigner is one of its machines.
type foreigner struct {
	name  string
	age   time.Duration
	stage stage
	// anonymous says that it carries no cluster's identity, where the cloud allows that.
	anonymous bool
}

// openForeign gives half of the seeds some from the start.
func (r *trial) openForeign() {
	for range pick(r.dice, 0, 0, 1, 4) {
		r.addForeign(pick(r.dice, 0, 2*time.Minute, time.Hour, 62*24*time.Hour))
	}
}

func (r *trial) addForeign(age time.Duration) bool {
	g := r.managed()
	f := foreigner{
		name: fmt.Sprintf("%s-other%d", g.spec.Name, len(r.foreign)), age: age,
		stage: pick(r.dice, booted, booted, starting, failed), anonymous: r.dice.IntN(2) == 0,
	}
	r.saw("a machine of another cluster")
	r.foreignChanged = r.elapsed
	if r.fake == nil {
		r.foreign[f.name] = true
		r.neighbours[g] = append(r.neighbours[g], f.instance(r.now()))
		r.fleetChanged()
	} else {
		r.fake.addForeign(g.spec.Name, f)
		for _, v := range r.foreignVMs() {
			r.foreign[v.name] = true
		}
	}
	r.tell("another cluster has a machine in %s: %+v", g.spec.Name, f)
	return true
}

func (f foreigner) instance(now time.Time) cluster.Instance {
	in := cluster.Instance{ID: f.name, ProviderID: idPrefix + f.name, Hostname: f.name, Created: now.Add(-f.age)}
	if !f.anonymous {
		in.Owner = "another cluster"
	}
	switch f.stage {
	case starting, ordered:
		in.State = cluster.Creating
	case failed:
		in.State = cluster.Failed
		in.Failure = &cluster.Failure{Kind: cluster.Other, Message: "it did not start"}
	case booted:
	}
	return in
}

// deleteForeign is done by the machine's own cluster.
func (r *trial) deleteForeign() bool {
	g := r.managed()
	r.foreignChanged = r.elapsed
	if r.fake == nil {
		if len(r.neighbours[g]) == 0 {
			return false
		}
		r.neighbours[g] = r.neighbours[g][1:]
		r.fleetChanged()
		return true
	}
	for _, v := range r.fake.vms(g.spec.Name) {
		if v.foreign {
			r.fake.delete(g.spec.Name, v)
			return true
		}
	}
	return false
}

func (r *trial) foreignVMs() (vms []vm) {
	for _, g := range r.managedGroups() {
		vms = append(vms, r.fake.vms(g.spec.Name)...)
	}
	return slices.DeleteFunc(vms, func(v vm) bool { return !v.foreign })
}

// The rest is the part of the oracle that knows which of our own machines the controller can tell from those.

// anonymous reports whether nothing on a machine of ours tells the replica so. An owner does only once the provider or
// some node has shown which is ours.
func (p *replica) anonymous(m *machine) bool {
	return m.group.spec.Managed && (p.ownerless || p.vms[m].anonymous || !p.knowsOwner)
}

// unproven reports whether a machine has no node, and the replica may have no proof that it is ours.
func (p *replica) unproven(m *machine) bool {
	return p.anonymous(m) && p.node(m.name) == nil && !slices.Contains(p.proofs, m) && !p.addedAlone(m)
}

// addedAlone reports whether the replica asked for a machine, has not been told that this failed or may have, and
// nobody else has changed a group since.
func (p *replica) addedAlone(m *machine) bool {
	return p.buyer[m] == p && !p.addedBy[m].failed && max(p.resizedByOther, p.foreignChanged) < p.addedBy[m].knownAt
}

// gatherProofs is called with each decision. The result lists the anonymous machines without a node that the replica
// must know to be ours, and must put in its hints.
func (p *replica) gatherProofs() {
	var proofs []*machine
	for _, g := range p.groups {
		for _, m := range g.machines {
			_, listed := p.listed[m.name]
			used, _ := p.load(m)
			p.knowsOwner = p.knowsOwner || listed && p.nodes[m.name] && p.view.Snapshot.Member(m.name).Group != nil
			p.served = p.served || listed && used && p.elapsed > p.troubled && p.nodes[m.name] && !m.down
			switch {
			case !p.anonymous(m) || !listed:
			case p.nodes[m.name]:
				p.joined[m] = p.joined[m] || p.view.Snapshot.Member(m.name).Group != nil
			case slices.Contains(p.proofs, m) || p.addedAlone(m) && p.addedBy[m].accepted || p.joined[m]:
				proofs = append(proofs, m)
			}
		}
	}
	p.proofs = proofs
}

// savedProofs leaves out the machines that the provider vouches for. The Hetzner provider does so for a server that it
// has seen as a node, and forgets that if it is stopped before it has labelled the server.
func (p *replica) savedProofs() []*machine {
	return slices.DeleteFunc(slices.Clone(p.proofs), func(m *machine) bool {
		return p.vms[m].anonymous && p.listed[m.name].Owner != ""
	})
}

// says reports whether the controller's verdict on a group has one of some reasons.
func (r *trial) says(g *group, reasons ...cluster.Reason) bool {
	for _, v := range r.view.Plan.Groups {
		for _, f := range append([]cluster.Finding{v.Finding}, v.Warnings...) {
			if path.Base(v.Group.ID) == g.spec.Name && slices.Contains(reasons, f.Reason) {
				return true
			}
		}
	}
	return false
}

// looksLikeWrongContext reports whether a group has machines, no managed node is ready, and the controller says that it
// holds back for that reason. Only its hints could tell that from a wrong kube context, and providers are not given them.
func (r *trial) looksLikeWrongContext(g *group) bool {
	for _, m := range r.machines {
		if m.group.spec.Managed && r.node(m.name) != nil && !m.down {
			return false
		}
	}
	return r.says(g, gce.ReasonOwnerUnknown) || !r.leader.served && r.says(g, plan.ReasonOtherCluster)
}
