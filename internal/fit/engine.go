// Package fit answers as kube-scheduler would: where can this pod run, where would it go, and why not there.
// An Engine lays cheap, undoable what-ifs over a Snapshot. The package does no I/O and reads no clock.
package fit

import (
	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Config is the part of the scheduler's profile that bears on its answers. The zero value is the default profile.
type Config struct{}

// ParseConfig reads a KubeSchedulerConfiguration.
func ParseConfig(text []byte) (Config, error) { panic("unbuilt") }

// NodeID names a node in an Engine. The Snapshot's nodes keep their positions; added ones follow.
type NodeID int

// Engine is a Snapshot and the what-ifs laid over it. It belongs to one goroutine.
type Engine struct{}

// New starts from the cluster as it is. It costs O(nodes): all else is worked out when first needed.
// Pending pods that are nominated to a node hold their room there, as they do in the scheduler.
func New(s *cluster.Snapshot, cfg Config) *Engine { panic("unbuilt") }

// Node returns a node's definition. Its Pods and Requested do not follow what-ifs: use Pods and Free.
func (e *Engine) Node(id NodeID) *cluster.Node { panic("unbuilt") }

// Pods returns the pods on a node. The slice is valid until the next what-if.
func (e *Engine) Pods(id NodeID) []*cluster.Pod { panic("unbuilt") }

// Free returns what a node has left.
func (e *Engine) Free(id NodeID) cluster.Resources { panic("unbuilt") }

// Add adds a node like the template, with the template's pods, and a name, host name and device pools of its own.
func (e *Engine) Add(template *cluster.Node) NodeID { panic("unbuilt") }

// Replace gives a node another definition: labels, taints, allocatable, drivers and devices. Its pods stay.
func (e *Engine) Replace(id NodeID, n *cluster.Node) { panic("unbuilt") }

// Close taints and cordons a node as a drain does. It is still a topology domain.
func (e *Engine) Close(id NodeID) { panic("unbuilt") }

// Drop takes a node and its pods out of the cluster. Its ID is not used again.
func (e *Engine) Drop(id NodeID) { panic("unbuilt") }

// Place puts a pod on a node without a check, and reserves the volumes and devices that it would be given there.
func (e *Engine) Place(p *cluster.Pod, id NodeID) { panic("unbuilt") }

// Evict takes a pod off a node and returns the pod that its controller would make next: one with the same key that
// keeps its named claims and gets new ephemeral ones.
func (e *Engine) Evict(p *cluster.Pod, id NodeID) *cluster.Pod { panic("unbuilt") }

// Mark is a point that Undo can return to.
type Mark int

// Mark returns the present point.
func (e *Engine) Mark() Mark { panic("unbuilt") }

// Undo takes back every what-if since the mark. The IDs of nodes added since are used again.
func (e *Engine) Undo(m Mark) { panic("unbuilt") }

// Fits reports whether every filter passes.
func (e *Engine) Fits(p *cluster.Pod, id NodeID) bool { panic("unbuilt") }

// First returns the feasible node with the lowest ID in the set.
func (e *Engine) First(p *cluster.Pod, among Set) (NodeID, bool) { panic("unbuilt") }

// Best returns the node in the set that the scheduler would choose. As the scheduler does, it scores only a sample
// of a large cluster. The seed picks the sample and breaks ties.
func (e *Engine) Best(p *cluster.Pod, among Set, seed uint64) (NodeID, bool) { panic("unbuilt") }

// Rejection is why a filter refuses a node.
type Rejection struct {
	Reasons []string // the scheduler's own words: "Insufficient cpu"
	Detail  string   // ours, with the objects and figures: "needs 6 cpu and 3900m is free"
}

// Why returns the first filter's objection, or nil if the pod fits.
func (e *Engine) Why(p *cluster.Pod, id NodeID) *Rejection { panic("unbuilt") }

// Unmodelled says why the engine cannot judge a pod, such as claims that we may not read or a gang. Nil means it can.
func (e *Engine) Unmodelled(p *cluster.Pod) *cluster.Finding { panic("unbuilt") }

// Admits reports whether the node's labels, taints and features let the class in, whatever else runs there.
func Admits(c *cluster.Class, n *cluster.Node) bool { panic("unbuilt") }

// RunsOn reports whether the DaemonSet controller would put a pod on the node.
func RunsOn(d *cluster.DaemonSet, n *cluster.Node) bool { panic("unbuilt") }
