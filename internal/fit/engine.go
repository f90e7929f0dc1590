// Package fit answers as kube-scheduler would: where can this pod run, where would it go, and why not there.
// An Engine lays cheap, undoable what-ifs over a Snapshot. The package does no I/O and reads no clock.
//
// Two structures keep it fast, and both are built on first use and shared by every class that asks the same
// question. A sieve remembers which nodes pass a test that looks at one node alone. A tally counts the pods that a
// selector matches in each topology domain, and follows every what-if.
package fit

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// NodeID names a node in an Engine. The Snapshot's nodes keep their positions; added ones follow.
type NodeID int

// Engine is a Snapshot and the what-ifs laid over it. It belongs to one goroutine.
type Engine struct {
	snap    *cluster.Snapshot
	version cluster.Version
	config  Config
	cache   *Cache // or nil
	resumes int    // how often the Cache has handed it out again

	nodes   []node
	live    Set // the nodes that are neither dropped nor undone
	defined clock
	loaded  clock
	journal []step

	sieves      map[string]*sieve
	discouraged [2]*sieve // the nodes with a PreferNoSchedule taint, and with several; nil until nodes are scored
	topologies  map[string]*topology
	scopes      map[scopeKey]*scope
	taintsScope bool // some scope depends on taints
	podIndex    podIndex
	selectors   selectors
	usage       map[string]*usageScores
	usageKept   int // how many of them remember their results

	// These hold for one Snapshot. All above must follow from the nodes, their pods and what canResume compares.
	nominees map[NodeID][]*cluster.Pod
	copies   map[*cluster.Node]*copies
	serial   int                   // of the last copy of a template
	skews    map[*selector][]*Skew // those handed out, by the selector of the pods that they count
	images   images
	storage  storage
	dra      *devices // nil until a pod has to do with devices

	scratch scratch
}

// node is a node as the what-ifs have left it.
type node struct {
	free cluster.Resources
	def  *cluster.Node
	pods []*cluster.Pod
	own  bool // pods is our copy, not the Snapshot's
	// weight is valid only while weighed is set.
	weighed bool
	weight  weight
}

// newest stands in for an unknown server version.
const newest cluster.Version = 37

// New starts from the cluster as it is. It costs O(nodes): all else is worked out when first needed.
// Pending pods that are nominated to a node hold their room there, as they do in the scheduler.
func New(s *cluster.Snapshot, cfg Config) *Engine {
	nodes := make([]node, len(s.Nodes), len(s.Nodes)+spareNodes)
	for i := range nodes {
		nodes[i] = nodeOf(s, i)
	}
	e := newEngine(cfg, nodes)
	e.begin(s)
	return e
}

// spareNodes is how many nodes can be added before all must be copied.
const spareNodes = 64

func nodeOf(s *cluster.Snapshot, i int) node {
	def := s.Nodes[i]
	n := node{def: def, pods: def.Pods, free: def.Allocatable.Plus(def.Requested, -1)}
	if sketch := s.Sketch(i); sketch != nil {
		n.weighed = true
		n.weight = weight{def.Allocatable.CPU, def.Allocatable.Memory, sketch.UnsizedCPU, sketch.UnsizedMemory}
	}
	return n
}

func newEngine(cfg Config, nodes []node) *Engine {
	e := &Engine{
		config: cfg, nodes: nodes,
		defined:    newClock(len(nodes)),
		loaded:     newClock(len(nodes)),
		sieves:     map[string]*sieve{},
		topologies: map[string]*topology{},
		scopes:     map[scopeKey]*scope{},
		podIndex:   podIndex{classes: map[*cluster.Class]*class{}},
		selectors:  selectors{byKey: map[string]*selector{}, byAnchor: map[anchor][]*selector{}},
		usage:      map[string]*usageScores{},
	}
	for i := range nodes {
		e.live.Add(NodeID(i))
	}
	return e
}

// begin gives an Engine the Snapshot whose nodes it has, and drops all that holds only for an earlier one.
func (e *Engine) begin(s *cluster.Snapshot) {
	e.snap, e.version = s, cmp.Or(s.Version, newest)
	e.nominees, e.skews = map[NodeID][]*cluster.Pod{}, map[*selector][]*Skew{}
	e.copies, e.serial = map[*cluster.Node]*copies{}, 0
	e.images, e.storage, e.dra = images{holders: map[cluster.ImageID]int{}}, newStorage(), nil
	e.live, e.podIndex.masks, e.scratch.rules = e.live[:(len(s.Nodes)+63)/64], nil, nil
	for _, p := range s.Pending {
		if id, ok := e.nominated(p); ok && !p.Terminating() {
			e.nominees[id] = append(e.nominees[id], p)
		}
	}
}

// Node returns a node's definition. Its Pods and Requested do not follow what-ifs: use Pods and Free.
func (e *Engine) Node(id NodeID) *cluster.Node { return e.nodes[id].def }

// Pods returns the pods on a node. The slice is valid until the next what-if.
func (e *Engine) Pods(id NodeID) []*cluster.Pod { return slices.Clip(e.nodes[id].pods) }

// Free returns what a node has left.
func (e *Engine) Free(id NodeID) cluster.Resources { return e.nodes[id].free }

// size is the number of nodes in the cluster.
func (e *Engine) size() (n int) {
	for _, word := range e.live {
		n += bits.OnesCount64(word)
	}
	return n
}

// nominated returns the node that a pending pod is nominated to.
func (e *Engine) nominated(p *cluster.Pod) (NodeID, bool) {
	if p.Nominated == "" || p.Node != "" {
		return 0, false
	}
	i, ok := e.snap.NodeIndex(p.Nominated)
	return NodeID(i), ok
}

// bound reports whether the pod really runs on the node, as opposed to being put there by a what-if.
func (e *Engine) bound(p *cluster.Pod, id NodeID) bool {
	return p.Node != "" && int(id) < len(e.snap.Nodes) && p.Node == e.snap.Nodes[id].Name
}

// holds is what a pod takes from a node.
func (e *Engine) holds(p *cluster.Pod, id NodeID) *cluster.Resources {
	if p.Holds != nil && p.Holds != &p.Requests && e.bound(p, id) {
		return p.Holds
	}
	return &p.Requests
}

// samePod tells whether two pods are one, allowing for copies.
func samePod(a, b *cluster.Pod) bool { return a == b || a.Key != "" && a.Key == b.Key }
