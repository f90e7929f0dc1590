package recording

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// node is what has been said of one.
type node struct {
	uid                      types.UID
	ready, matched, deleting bool
}

// Nodes returns the present ones, without their pods.
func (r *Recorder) Nodes() []*cluster.Node { return r.fleet.Snapshot().Nodes }

func (r *Recorder) putNode(o *corev1.Node) {
	if n := r.nodes[o.Name]; n != nil && n.uid != o.UID {
		r.removeNode(o.Name)
	}
	if r.fleet.Apply(cluster.Put{Object: o}) == cluster.Unchanged && r.nodes[o.Name] != nil {
		return
	}
	compact := cluster.NewNode(o)
	price := plan.PriceOf(cluster.Price{}, compact).Hourly
	n := r.nodes[o.Name]
	if n == nil {
		n = &node{uid: o.UID}
		r.nodes[o.Name] = n
		r.write(Entry{Is: NodeJoined, Name: o.Name, Price: price})
	}
	if !n.ready && compact.Unready == "" && !slices.ContainsFunc(o.Spec.Taints, starting) {
		n.ready = true
		r.write(Entry{
			Is: NodeReady, Name: o.Name, Price: price, CPU: compact.Allocatable.CPU, Memory: compact.Allocatable.Memory,
		})
	}
}

// starting knows the taints with which Kubernetes, cloud controllers, Cluster API and CNIs hold a new node back.
func starting(t corev1.Taint) bool {
	return strings.HasSuffix(t.Key, "uninitialized") || strings.HasSuffix(t.Key, "not-ready")
}

// matchNodes notes what the provider now says of the groups, and of each node's machine.
func (r *Recorder) matchNodes() {
	s := r.fleet.Snapshot()
	for _, g := range s.Groups {
		limits := [2]int{g.Min, g.Max}
		if was, known := r.limits[g.ID]; !known || was != limits && g.Fault == nil && !r.inferred {
			r.limits[g.ID] = limits
			r.write(Entry{Is: GroupChanged, Group: g.ID})
		}
	}
	for _, compact := range s.Nodes {
		n, member := r.nodes[compact.Name], s.Member(compact.Name)
		if n == nil || member.Group == nil {
			continue
		}
		if !n.matched {
			n.matched = true
			r.write(Entry{Is: NodeMatched, Name: compact.Name, Group: member.Group.ID, Created: member.Instance.Created})
		}
		if !n.deleting && member.Instance.State == cluster.Deleting {
			n.deleting = true
			r.write(Entry{Is: NodeDeleting, Name: compact.Name})
		}
	}
}

func (r *Recorder) removeNode(name string) {
	if r.nodes[name] != nil {
		delete(r.nodes, name)
		r.fleet.Apply(cluster.Gone{Kind: cluster.Nodes, Key: name})
		r.write(Entry{Is: NodeGone, Name: name})
	}
}
