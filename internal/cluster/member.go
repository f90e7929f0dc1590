package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster/match"
)

// Why a node is in no group. Providers add their own, for machines that they know and do not scale.
const (
	ReasonControlPlane       Reason = "ControlPlane"
	ReasonNoGroups           Reason = "NoGroups"
	ReasonNoProviderID       Reason = "NoProviderID"
	ReasonNoMachine          Reason = "NoMachine"
	ReasonMachineGone        Reason = "MachineGone"
	ReasonProviderIDMismatch Reason = "ProviderIDMismatch"
	ReasonAmbiguousMachine   Reason = "AmbiguousMachine"
)

// ControlPlane reports whether the node has either label of the control plane's role.
func (n *Node) ControlPlane() bool {
	return n.Labels.Has("node-role.kubernetes.io/control-plane") || n.Labels.Has("node-role.kubernetes.io/master")
}

func (n *Node) identity() match.Node {
	return match.Node{Name: n.Name, ProviderID: n.ProviderID, Machine: n.Machine, Addresses: n.Addresses}
}

// sameIdentity reports whether two versions of a node agree in all that tie reads.
func sameIdentity(a, b *Node) bool {
	return a.identity().Equal(b.identity()) && a.ControlPlane() == b.ControlPlane()
}

// tie is the outcome of a node's match, unless it is in doubt.
type tie struct {
	node  string
	group *Group // nil for a stray, and without a machine
	index int    // among the group's Instances or the Strays, or else noMachine
}

const noMachine = -1

// Member returns the named node's machine and group, or why it has none. It is zero if there is no such node.
func (s *Snapshot) Member(name string) Member {
	if i, ok := s.NodeIndex(name); ok {
		return s.memberAt(i)
	}
	return Member{}
}

// Member is the Snapshot's Node and Member, without a search.
func (s *Store) Member(name string) (*Node, Member) {
	snapshot, e := s.Snapshot(), s.nodes.entries[name]
	if e == nil || !e.present {
		return nil, Member{}
	}
	return e.node, snapshot.memberAt(e.position)
}

// Membership is a number above zero. While it stays the same, so do the nodes, their UIDs and their Members.
func (s *Store) Membership() int {
	s.Snapshot()
	return s.matches
}

func (s *Snapshot) memberAt(i int) Member {
	switch n, t := s.Nodes[i], s.tieAt(i); {
	case t.group != nil:
		return Member{Group: t.group, Instance: &t.group.Instances[t.index], Index: t.index}
	case t.node == "":
		return s.Doubts[n.Name]
	case t.index == noMachine:
		return calm(n, Member{Why: s.roster.unmatched(n)})
	default:
		return calm(n, Member{Why: s.roster.fleet.Strays[t.index].Why})
	}
}

// GroupAt returns the group of the node at a position in Nodes, or nil, and the index of its Instance there.
func (s *Snapshot) GroupAt(i int) (g *Group, instance int) {
	t := s.tieAt(i)
	return t.group, t.index
}

func (s *Snapshot) tieAt(i int) tie {
	if i < len(s.ties) && s.ties[i].node == s.Nodes[i].Name {
		return s.ties[i]
	}
	return tie{}
}

// roster is a Fleet as one list of machines: those of each group, and then the strays.
type roster struct {
	fleet *Fleet
	fault *Finding
	ends  []int // of each group's
}

func newRoster(fleet *Fleet, fault *Finding) roster {
	x, count := roster{fleet: cmp.Or(fleet, &Fleet{}), fault: fault}, 0
	for _, g := range x.fleet.Groups {
		count += len(g.Instances)
		x.ends = append(x.ends, count)
	}
	return x
}

func (x roster) machines(yield func(match.Machine) bool) {
	list := func(m *Instance) bool {
		return yield(match.Machine{
			ID: m.ID, ProviderID: m.ProviderID, NodeName: m.NodeName, Hostname: m.Hostname, Addresses: m.Addresses,
			UniqueHostname: m.UniqueHostname,
		})
	}
	for _, g := range x.fleet.Groups {
		for i := range g.Instances {
			if !list(&g.Instances[i]) {
				return
			}
		}
	}
	for i := range x.fleet.Strays {
		if !list(&x.fleet.Strays[i].Instance) {
			return
		}
	}
}

// machine is an Instance with its place in the Fleet.
type machine struct {
	*Instance
	group, index int // group is -1 for a stray
}

func (x roster) at(position int) machine {
	group, _ := slices.BinarySearch(x.ends, position+1)
	if group > 0 {
		position -= x.ends[group-1]
	}
	if group == len(x.ends) {
		return machine{&x.fleet.Strays[position].Instance, -1, position}
	}
	return machine{&x.fleet.Groups[group].Instances[position], group, position}
}

// tie sets a Snapshot's Groups, Owners and members. The groups are the fleet's, except that machines which a node may
// be, and which Member.Resembles has no room for, are given a Keep.
func (s *Store) tie(next *Snapshot) {
	x := newRoster(s.fleet, s.fleetFault)
	next.Groups, next.ties = slices.Clone(x.fleet.Groups), make([]tie, len(next.Nodes))
	next.roster, next.Doubts, next.Owners = x, map[string]Member{}, sets.New(x.fleet.Owner)
	if s.nodes.rematch {
		s.matcher.SetNodes(func(yield func(match.Node) bool) {
			for _, n := range next.Nodes {
				if !yield(n.identity()) {
					return
				}
			}
		})
	}
	for i, v := range s.matcher.Match(x.machines) {
		n := next.Nodes[i]
		if v.Outcome == match.None {
			next.ties[i] = tie{node: n.Name, index: noMachine}
			continue
		}
		if v.Outcome != match.Matched {
			why := x.doubt(n, v)
			x.keep(next, v.Suspects[1:], why)
			next.Doubts[n.Name] = calm(n, Member{Why: why, Resembles: x.at(v.Suspects[0]).ID})
			continue
		}
		m := x.at(v.Machine)
		// A name alone may be the same in two clusters, and must not vouch for all of the other's machines.
		if m.Owner != x.fleet.Owner && (n.Machine == m.ID || n.ProviderID != "" && m.ProviderID != "") {
			next.Owners.Insert(m.Owner)
		}
		next.ties[i] = tie{node: n.Name, index: m.index}
		if m.group >= 0 {
			next.ties[i].group = next.Groups[m.group]
		}
	}
	next.Owners.Delete("")
}

// keep protects machines from removal, copying each group before its first change.
func (x roster) keep(next *Snapshot, positions []int, why Finding) {
	for _, position := range positions {
		m := x.at(position)
		if m.group < 0 || m.Keep != nil {
			continue
		}
		if listed := x.fleet.Groups[m.group]; next.Groups[m.group] == listed {
			next.Groups[m.group] = listed.clone()
			for i := range next.ties {
				if next.ties[i].group == listed {
					next.ties[i].group = next.Groups[m.group]
				}
			}
		}
		next.Groups[m.group].Instances[m.index].Keep = &why
	}
}

// calm replaces the verdict on an unmanaged control-plane node, where there is nothing to fix.
func calm(n *Node, m Member) Member {
	if n.ControlPlane() {
		m.Why = Finding{Reason: ReasonControlPlane, Message: "it is a control-plane node, and those are not autoscaled"}
	}
	return m
}

// doubt says why a node is tied to none of the machines that it may be.
func (x roster) doubt(n *Node, v match.Verdict) Finding {
	ambiguous := func(format string, args ...any) Finding {
		const fix = "make the provider IDs, status.nodeRef and the node's machine annotation agree, or delete the stale object"
		return Findingf(ReasonAmbiguousMachine, format, args...).About(SubjectNode, n.Name).WithFix(fix).AsFault()
	}
	m := x.at(v.Suspects[0])
	if v.Outcome == match.Contested {
		return ambiguous("nodes %s and %s both match machine %s", n.Name, v.Rival, m.ID)
	}
	if v.Outcome == match.Ambiguous {
		return ambiguous("node %s matches more than one machine: %s", n.Name, x.list(v.Suspects))
	}
	why := Finding{
		Reason:   ReasonProviderIDMismatch,
		Subject:  Subject{Kind: SubjectNode, Name: n.Name},
		Severity: SeverityFault,
		Message: fmt.Sprintf("node %s looks like machine %s, but has %s where the machine has %s",
			n.Name, m.ID, describeID(n.ProviderID), describeID(m.ProviderID)),
		Fix: "have the kubelet or the cloud controller manager give the node its machine's provider ID",
	}
	if n.ProviderID == "" && m.ProviderID == "" {
		why.Message = fmt.Sprintf("node %s looks like machine %s, but neither has a provider ID to show it", n.Name, m.ID)
	}
	return why
}

func (x roster) unmatched(n *Node) Finding {
	empty := len(x.fleet.Groups)+len(x.fleet.Strays) == 0
	// A provider that has a cause of its own, such as machines that it may not list, cannot say that one is gone.
	excused := x.fleet.Unmatched != nil && x.fleet.Unmatched.Reason != ReasonNoMachine
	switch {
	case empty && x.fault != nil:
		return Findingf(ReasonNoGroups, "no node groups are known: %s", x.fault.Message).WithFix("%s", x.fault.Fix)
	case empty && x.fleet.Unmatched == nil:
		return Findingf(ReasonNoGroups, "no node groups or machines are known").
			WithFix("check --cloud-provider; a dump needs the Machines and the objects that own them")
	case empty && x.fleet.Unmatched.Reason == ReasonNoGroups:
		return *x.fleet.Unmatched
	case n.Machine != "" && !empty && !excused:
		return Finding{
			Reason: ReasonMachineGone, Severity: SeverityFault,
			Message: fmt.Sprintf("its annotation names machine %s, which is gone or out of view, and it has %s",
				n.Machine, describeID(n.ProviderID)),
			Fix: "delete the Node if its machine is gone; " +
				"otherwise check the management kubeconfig and the namespaces in --node-group-auto-discovery",
		}
	case n.ProviderID == "" && !empty:
		return Finding{
			Reason: ReasonNoProviderID, Severity: SeverityFault,
			Message: "it has no provider ID, and no machine names it",
			Fix:     "set spec.providerID through the cloud controller manager or the kubelet's --provider-id",
		}
	case x.fleet.Unmatched != nil:
		why := *x.fleet.Unmatched
		why.Message += " (it has " + describeID(n.ProviderID) + ")"
		return why
	}
	return Finding{
		Reason: ReasonNoMachine, Severity: SeverityFault,
		Message: "no machine has its provider ID " + n.ProviderID,
		Fix: "if it should be autoscaled, compare its provider ID with its machine's, " +
			"and check that the provider can see that machine",
	}
}

func describeID(id string) string {
	if id == "" {
		return "no provider ID"
	}
	return "provider ID " + id
}

func (x roster) list(positions []int) string {
	const most = 3
	var ids []string
	for _, position := range positions[:min(most, len(positions))] {
		ids = append(ids, x.at(position).ID)
	}
	if len(positions) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(ids, ", "), len(positions)-most)
	}
	return strings.Join(ids, ", ")
}
