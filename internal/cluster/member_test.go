package cluster_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
)

type identity struct{ name, id, machine, address, role string }

func (i identity) node() *corev1.Node {
	n := clustertest.Node(i.name, "4", "8Gi")
	n.Spec.ProviderID, n.Annotations = i.id, map[string]string{"machine.openshift.io/machine": i.machine}
	n.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: i.address}}
	n.Labels["node-role.kubernetes.io/"+i.role] = ""
	return n
}

func members(fleet *cluster.Fleet, nodes ...identity) *cluster.Snapshot {
	s := cluster.NewStore("")
	s.Apply(cluster.FleetSeen{Fleet: fleet})
	for _, n := range nodes {
		s.Apply(put(n.node()))
	}
	return s.Snapshot()
}

func fleetOf(instances ...cluster.Instance) *cluster.Fleet {
	return &cluster.Fleet{Groups: []*cluster.Group{{ID: "g", Instances: instances, Fault: &cluster.Finding{Reason: "Paused"}}}}
}

func TestMembership(t *testing.T) {
	type machines = []cluster.Instance
	const scaleSet = "azure:///subscriptions/s/resourceGroups/RG/providers/Microsoft.Compute/virtualMachineScaleSets/"
	// Each node's outcome is its machine, or a reason and any machine that it resembles.
	for name, c := range map[string]struct {
		machines machines
		nodes    []identity
		want     string
	}{
		"exact IDs whose last segments collide": {
			machines{{ID: "1", ProviderID: "x:///rack1/host"}, {ID: "2", ProviderID: "x:///rack2/host"}},
			[]identity{{name: "a", id: "x:///rack2/host"}, {name: "b", id: "x:///rack1/host"}}, "2, 1",
		},
		"no provider ID, but a nodeRef or an annotation": {
			machines{{ID: "1", ProviderID: "x://1", NodeName: "a"}, {ID: "ns/2"}},
			[]identity{{name: "a"}, {name: "b", machine: "ns/2"}, {name: "c"}}, "1, ns/2, NoProviderID",
		},
		"other spellings": {
			machines{{ID: "1", ProviderID: "vsphere://ABC"}, {ID: "2", ProviderID: "aws:///zone/i-2"}},
			[]identity{{name: "a", id: "vsphere://abc/"}, {name: "b", id: "aws:////i-2"}}, "1, 2",
		},
		"both forms of a bare-metal ID": {
			machines{{ID: "1", ProviderID: "baremetalhost:///ns/host/uid", NodeName: "a"}},
			[]identity{{name: "a", id: "baremetalhost:///ns/host"}}, "1",
		},
		"an index in another scale set": {
			machines{{ID: "1", ProviderID: scaleSet + "a/virtualMachines/0"}},
			[]identity{{name: "a", id: strings.ToLower(scaleSet) + "a/virtualMachines/0"}, {name: "b", id: scaleSet + "b/virtualMachines/0"}}, "1, NoMachine",
		},
		"the same last segment elsewhere": {
			machines{{ID: "1", ProviderID: "x:///rack1/host"}, {ID: "2", ProviderID: "hcloud://42"}},
			[]identity{{name: "a", id: "x:///rack2/host"}, {name: "b", id: "hrobot://42"}}, "ProviderIDMismatch~1, ProviderIDMismatch~2",
		},
		"a last segment that two nodes have": {
			machines{{ID: "1", ProviderID: "x://host"}},
			[]identity{{name: "a", id: "x:///rack1/host"}, {name: "b", id: "x:///rack2/host"}}, "ProviderIDMismatch~1, ProviderIDMismatch~1",
		},
		"colliding IDs that a nodeRef tells apart": {
			machines{{ID: "1", ProviderID: "xxx", NodeName: "b"}, {ID: "2", ProviderID: "xxx", NodeName: "a"}},
			[]identity{{name: "a", id: "xxx"}, {name: "b", id: "xxx"}}, "2, 1",
		},
		"an annotation that contradicts the ID": {
			machines{{ID: "1", ProviderID: "x://1"}, {ID: "ns/2", ProviderID: "x://2"}},
			[]identity{{name: "a", id: "x://1", machine: "ns/2"}}, "AmbiguousMachine~1",
		},
		"an annotation where the ID matches nothing": {
			machines{{ID: "ns/1", ProviderID: "x://1", NodeName: "a"}}, []identity{{name: "a", id: "y://a", machine: "ns/1"}}, "ns/1",
		},
		"a name that an earlier machine had": {
			machines{{ID: "old", ProviderID: "x://1", NodeName: "a"}, {ID: "new", ProviderID: "x://2"}, {ID: "3", ProviderID: "x://3", NodeName: "b"}},
			[]identity{{name: "a", id: "x://2"}, {name: "b", id: "x://4"}}, "new, ProviderIDMismatch~3",
		},
		"two nodes with one ID": {
			machines{{ID: "1", ProviderID: "x://1"}},
			[]identity{{name: "a", id: "x://1"}, {name: "b", id: "x://1"}}, "AmbiguousMachine~1, AmbiguousMachine~1",
		},
		"a stale annotation beside the exact ID": {
			machines{{ID: "ns/1", ProviderID: "x://1"}},
			[]identity{{name: "a", machine: "ns/1"}, {name: "b", id: "x://1"}}, "AmbiguousMachine~ns/1, ns/1",
		},
		"a working node with another's ID scheme": {
			machines{{ID: "42", ProviderID: "hcloud://42", Hostname: "Pool1-a"}, {ID: "43", ProviderID: "hcloud://43", Addresses: []string{"10.0.0.3"}}},
			[]identity{{name: "b", id: "k3s://b", address: "10.0.0.3"}, {name: "pool1-a.internal", id: "k3s://pool1-a"}}, "ProviderIDMismatch~43, ProviderIDMismatch~42",
		},
		"nodes named by address": {
			machines{{ID: "1", Hostname: "10.0.0.1"}}, []identity{{name: "10.0.0.2", id: "x://2"}}, "NoMachine",
		},
		"no machine": {
			nil, []identity{{name: "a", id: "x://1"}, {name: "b", id: "x://2", machine: "ns/2"}, {name: "c", role: "master"}}, "NoMachine, MachineGone, ControlPlane",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := members(fleetOf(c.machines...), c.nodes...)
			var got []string
			for _, n := range s.Nodes {
				if m := s.Member(n.Name); m.Group != nil {
					got = append(got, m.Instance.ID)
				} else {
					got = append(got, strings.TrimSuffix(string(m.Why.Reason)+"~"+m.Resembles, "~"))
				}
			}
			check(t, "outcomes", strings.Join(got, ", "), c.want)
		})
	}
}

func TestEveryMachineThatANodeMayBeIsProtected(t *testing.T) {
	fleet := fleetOf(cluster.Instance{ID: "1", ProviderID: "x://1"}, cluster.Instance{ID: "2", ProviderID: "x://1"}, cluster.Instance{ID: "3", ProviderID: "x://3"})
	s := members(fleet, identity{name: "a", id: "x://1"}, identity{name: "b", id: "x://3"})
	instances := s.Groups[0].Instances
	check(t, "resembles", s.Member("a").Resembles, "1")
	check(t, "keep", instances[1].Keep.Message, "node a matches more than one machine: 1, 2")
	check(t, "the member points into the group", s.Member("b").Instance == &instances[2] && instances[2].Keep == nil, true)
	check(t, "the provider's own", fleet.Groups[0].Instances[1].Keep, nil)
}

func TestUnmanagedNodesSayWhy(t *testing.T) {
	stray := cluster.Stray{Instance: cluster.Instance{ID: "1", ProviderID: "x://1"}, Why: cluster.Finding{Reason: "NoLimits", Message: "no limits"}}
	for want, fleet := range map[string]*cluster.Fleet{
		"NoLimits: no limits":                             {Strays: []cluster.Stray{stray}},
		"NoGroups: no node groups or machines are known":  nil,
		"NoMachine: no machine has its provider ID x://1": fleetOf(),
		"NoServer: no server (it has provider ID x://1)":  {Unmatched: &cluster.Finding{Reason: "NoServer", Message: "no server"}},
	} {
		why := members(fleet, identity{name: "a", id: "x://1"}).Member("a").Why
		check(t, "why", string(why.Reason)+": "+why.Message, want)
	}
}
