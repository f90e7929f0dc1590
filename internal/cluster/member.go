package cluster

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster/providerid"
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

// sameIdentity reports whether two versions of a node agree in all that match reads.
func sameIdentity(a, b *Node) bool {
	return a.ProviderID == b.ProviderID && a.Machine == b.Machine && slices.Equal(a.Addresses, b.Addresses) &&
		a.ControlPlane() == b.ControlPlane()
}

// machine is an Instance with its place in the Fleet and the nodes that claim it.
type machine struct {
	*Instance
	group, index int     // group is -1 for a stray
	why          Finding // a stray's
	claims       []*Node
	alone        [1]*machine // its entry under each key that it does not share, which spares an allocation
}

// machineIndex finds machines by one kind of key. The empty key finds none.
type machineIndex map[string][]*machine

func (x machineIndex) add(key string, m *machine) {
	switch known := x[key]; {
	case key == "", slices.Contains(known, m):
	case known == nil:
		x[key] = m.alone[:]
	default:
		x[key] = append(known, m)
	}
}

type matcher struct {
	fleet *Fleet
	fault *Finding

	byProviderID, byNodeName, byID, byTail, byHost, byAddress machineIndex
	nodeTails                                                 map[string]int
}

// match ties nodes to machines. A wrong tie deletes the wrong machine, so any doubt leaves the node unmanaged. The
// groups are the fleet's, except that machines which a node may be, and which Member.Resembles has no room for, are
// given a Keep. The set is Snapshot.Owners.
func match(nodes []*Node, fleet *Fleet, fault *Finding) ([]*Group, map[string]Member, sets.Set[string]) {
	if fleet == nil {
		fleet = &Fleet{}
	}
	x := newMatcher(nodes, fleet, fault)
	candidates := make([][]*machine, len(nodes))
	for i, n := range nodes {
		if candidates[i] = x.named(n); len(candidates[i]) == 1 {
			candidates[i][0].claims = append(candidates[i][0].claims, n)
		}
	}
	for i, n := range nodes {
		if len(candidates[i]) == 0 {
			candidates[i] = x.byLastSegment(n)
		}
	}

	groups := slices.Clone(fleet.Groups)
	members := make(map[string]Member, len(nodes))
	tied := make([]*machine, len(nodes))
	owners := sets.New(fleet.Owner)
	for i, n := range nodes {
		if c := candidates[i]; len(c) == 1 && c[0].belongsTo(n) {
			tied[i] = c[0]
			// A name alone may be the same in two clusters, and must not vouch for all of the other's machines.
			if n.Machine == c[0].ID || (n.ProviderID != "" && c[0].ProviderID != "") {
				owners.Insert(c[0].Owner)
			}
			continue
		}
		suspects, why := x.doubt(n, candidates[i])
		member := Member{Why: why}
		if len(suspects) > 0 {
			member.Resembles = suspects[0].ID
			keep(groups, fleet, suspects[1:], why)
		}
		members[n.Name] = calm(n, member)
	}
	for i, n := range nodes {
		if m := tied[i]; m != nil && m.group < 0 {
			members[n.Name] = calm(n, Member{Why: m.why})
		} else if m != nil {
			members[n.Name] = Member{Group: groups[m.group], Instance: &groups[m.group].Instances[m.index], Index: m.index}
		}
	}
	return groups, members, owners.Delete("")
}

// keep protects machines from removal, copying each group before its first change.
func keep(groups []*Group, fleet *Fleet, machines []*machine, why Finding) {
	for _, m := range machines {
		if m.group < 0 || m.Keep != nil {
			continue
		}
		if groups[m.group] == fleet.Groups[m.group] {
			groups[m.group] = groups[m.group].clone()
		}
		groups[m.group].Instances[m.index].Keep = &why
	}
}

// calm replaces the verdict on an unmanaged control-plane node, where there is nothing to fix.
func calm(n *Node, m Member) Member {
	if n.ControlPlane() {
		m.Why = Finding{Reason: ReasonControlPlane, Message: "it is a control-plane node, and those are not autoscaled"}
	}
	return m
}

func newMatcher(nodes []*Node, fleet *Fleet, fault *Finding) *matcher {
	count := len(fleet.Strays)
	for _, g := range fleet.Groups {
		count += len(g.Instances)
	}
	x := &matcher{
		fleet: fleet, fault: fault, nodeTails: make(map[string]int, len(nodes)),
		byProviderID: make(machineIndex, count), byNodeName: make(machineIndex, count), byID: make(machineIndex, count),
		byTail: make(machineIndex, count), byHost: make(machineIndex, count), byAddress: machineIndex{},
	}
	add := func(m *machine) {
		m.alone[0] = m
		x.byProviderID.add(m.ProviderID, m)
		x.byNodeName.add(m.NodeName, m)
		if m.UniqueHostname {
			x.byNodeName.add(strings.ToLower(m.Hostname), m)
		}
		x.byID.add(m.ID, m)
		x.byTail.add(providerid.Parse(m.ProviderID).Tail(), m)
		x.byHost.add(providerid.ShortHost(m.Hostname), m)
		for _, a := range m.Addresses {
			x.byAddress.add(a, m)
		}
	}
	for g, group := range fleet.Groups {
		for i := range group.Instances {
			add(&machine{Instance: &group.Instances[i], group: g, index: i})
		}
	}
	for i := range fleet.Strays {
		add(&machine{Instance: &fleet.Strays[i].Instance, group: -1, why: fleet.Strays[i].Why})
	}
	for _, n := range nodes {
		x.nodeTails[providerid.Parse(n.ProviderID).Tail()]++
	}
	return x
}

// named returns the machines that the node's provider ID, its name and its annotation all point to or, if these
// contradict each other, every machine that any of them points to.
func (x *matcher) named(n *Node) []*machine {
	// Names are reused, so a machine's word alone does not outweigh a provider ID that differs from its own.
	byName := slices.DeleteFunc(slices.Clone(x.byNodeName[n.Name]), func(m *machine) bool {
		return m.ID != n.Machine && m.ProviderID != n.ProviderID &&
			providerid.Parse(m.ProviderID).Contradicts(providerid.Parse(n.ProviderID))
	})
	clues := slices.DeleteFunc([][]*machine{x.byProviderID[n.ProviderID], byName, x.byID[n.Machine]},
		func(c []*machine) bool {
			return len(c) == 0
		})
	if len(clues) == 0 {
		return nil
	}
	agreed := slices.DeleteFunc(slices.Clone(clues[0]), func(m *machine) bool {
		return slices.ContainsFunc(clues[1:], func(c []*machine) bool { return !slices.Contains(c, m) })
	})
	if len(agreed) == 0 {
		return distinct(slices.Concat(clues...))
	}
	return agreed
}

// byLastSegment matches provider IDs that are spelt differently, where nothing else could be meant.
func (x *matcher) byLastSegment(n *Node) []*machine {
	id := providerid.Parse(n.ProviderID)
	found := x.byTail[id.Tail()]
	if len(found) != 1 || x.nodeTails[id.Tail()] != 1 {
		return nil
	}
	m := found[0]
	if len(m.claims) > 0 || m.NodeName != "" && m.NodeName != n.Name || id.Contradicts(providerid.Parse(m.ProviderID)) {
		return nil
	}
	m.claims = []*Node{n}
	return found
}

// belongsTo reports whether a node's claim is the only one, or the only one with the machine's very provider ID.
func (m *machine) belongsTo(n *Node) bool {
	exact := func(n *Node) bool { return n.ProviderID != "" && n.ProviderID == m.ProviderID }
	return len(m.claims) == 1 || exact(n) && !slices.ContainsFunc(m.claims, func(o *Node) bool {
		return o != n && exact(o)
	})
}

// doubt says why a node is tied to no machine, and which machines it may be.
func (x *matcher) doubt(n *Node, candidates []*machine) ([]*machine, Finding) {
	ambiguous := func(format string, args ...any) Finding {
		const fix = "make the provider IDs, status.nodeRef and the node's machine annotation agree, or delete the stale object"
		return Findingf(ReasonAmbiguousMachine, format, args...).About(SubjectNode, n.Name).WithFix(fix).AsFault()
	}
	if len(candidates) == 1 {
		m := candidates[0]
		other := m.claims[slices.IndexFunc(m.claims, func(o *Node) bool { return o != n })]
		return candidates, ambiguous("nodes %s and %s both match machine %s", n.Name, other.Name, m.ID)
	}
	if len(candidates) > 1 {
		return candidates, ambiguous("node %s matches more than one machine: %s", n.Name, machineList(candidates))
	}
	suspects := x.resembling(n)
	if len(suspects) == 0 {
		return nil, x.unmatched(n)
	}
	m := suspects[0]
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
	return suspects, why
}

// resembling returns the machines without a node that share a name, an address or the end of an ID with this one.
func (x *matcher) resembling(n *Node) []*machine {
	found := slices.Concat(x.byNodeName[n.Name], x.byHost[providerid.ShortHost(n.Name)],
		x.byTail[providerid.Parse(n.ProviderID).Tail()])
	for _, a := range n.Addresses {
		found = append(found, x.byAddress[a]...)
	}
	return distinct(slices.DeleteFunc(found, func(m *machine) bool { return len(m.claims) > 0 }))
}

func (x *matcher) unmatched(n *Node) Finding {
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

func machineList(machines []*machine) string {
	const most = 3
	var ids []string
	for _, m := range machines[:min(most, len(machines))] {
		ids = append(ids, m.ID)
	}
	if len(machines) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(ids, ", "), len(machines)-most)
	}
	return strings.Join(ids, ", ")
}

// distinct drops repeats and keeps the order.
func distinct(machines []*machine) []*machine {
	seen := map[*machine]bool{}
	return slices.DeleteFunc(machines, func(m *machine) bool {
		repeated := seen[m]
		seen[m] = true
		return repeated
	})
}
