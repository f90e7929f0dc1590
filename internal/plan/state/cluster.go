// Package state says what each node and node group is now: whether a node is ready, starting or leaving, which
// machines are on their way, what a new node will be like, and what limits and back-offs hold. [New] works that out from
// an [Input]. [Memory] keeps what one Snapshot cannot show, and saves the part that is worth keeping across a restart.
package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state/asked"
)

// Cluster is an Input with every node and machine sorted into its state. Both planners start from one.
type Cluster struct {
	Input

	Nodes  []*Node // as in the Snapshot
	Groups []*Group
	Halted *cluster.Finding
	// managed counts the nodes that are in a group. clusters holds each group's Owner, and whether that cluster has
	// nodes which this one does not show.
	managed  int
	clusters map[string]bool
	served   bool // some group has, or has had, a node here
	// unidentified is when the latest node registered that is like no machine, and may yet turn out to be any group's.
	unidentified time.Time
	// These are worked out when first needed.
	byDemand, byRunning *asked.Set
	architecture        string
	quotas              []*Quota
	windows             map[windowQuestion]*cluster.Finding // the cache of noWindow
	// Wake is the earliest time at which a timer that was consulted runs out.
	Wake time.Time
}

// Node is a node with its group and its state.
type Node struct {
	*cluster.Node

	ID       fit.NodeID
	Group    *Group // nil if it is in none
	Instance *cluster.Instance
	// From is the group whose promise the node is held to: its own, or that of the machine which it is about to be tied to.
	From    *Group
	State   plan.NodeState
	Lacks   string // what a starting or unready node is waiting for
	Stalled string // the same, for a node that has run out of time to start
}

// Group is a node group with its nodes, its template and its counts.
type Group struct {
	*cluster.Group // with its foreign machines left out of its target

	listed                     *cluster.Group // as the provider lists it
	Memory                     GroupMemory
	provisionTime, startupTime time.Duration
	slowestBoot                time.Duration // see findSlowestBoots; zero if no group has been seen to boot

	Nodes   []*Node
	joining []*Node   // in no group yet, but like one of its machines
	tied    []bool    // by position in Instances: it is the machine of one of nodes
	absent  []Machine // not being deleted
	// foreign are the machines without a node that are not counted as this cluster's.
	foreign   []Machine
	resembled []Machine // by a node that is not tied to them
	deleting  []*cluster.Instance
	// unmade counts the machines that the target asks for and the provider does not list.
	unmade      int
	unmadeSince time.Time
	// OnTime and overdue count the machines that have no node yet and may still get one.
	OnTime, Overdue int
	Delivery        Delivery
	// Unusable counts the machines of the target that make up no part of the minimum: those that failed or are past the
	// provision time, and the unproven ones that are waited for.
	Unusable, Unproven int
	Counts             plan.Counts
	healthy            bool
	stalled            *Node // one that has just run out of time to start

	NewNode   *cluster.Node // with its daemon pods; nil if unknown
	learned   *shape        // what its nodes show, if that is worth remembering
	missing   []string      // the labels that it defines and its nodes do not get
	NodePrice cluster.Price
}

// New works out the cluster state from a snapshot and the memory of earlier plans.
func New(in Input) *Cluster {
	s := in.Snapshot
	c := &Cluster{Input: in, Nodes: make([]*Node, len(s.Nodes))}
	groups := make(map[string]*Group, len(s.Groups))
	for _, g := range s.Groups {
		groups[g.ID] = &Group{
			Group: g, listed: g, Memory: in.Memory.groups[g.ID],
			Nodes: make([]*Node, 0, len(g.Instances)), tied: make([]bool, len(g.Instances)),
			provisionTime: plan.Override(g.Options.ProvisionTime, in.Options.Health.ProvisionTime),
			startupTime:   plan.Override(g.Options.StartupTime, in.Options.Health.StartupTime),
		}
		c.Groups = append(c.Groups, groups[g.ID])
	}
	nodes := make([]Node, len(s.Nodes))
	resembling := map[string]*Node{} // by machine
	var last *Group                  // which the next node is mostly in too
	for i, n := range s.Nodes {
		nodes[i] = Node{Node: n, ID: fit.NodeID(i)}
		c.Nodes[i] = &nodes[i]
		if g, instance := s.GroupAt(i); g != nil {
			if last == nil || last.listed != g {
				last = groups[g.ID]
			}
			c.addMember(last, &nodes[i], instance)
			continue
		}
		if machine := s.Doubts[n.Name].Resembles; machine != "" {
			resembling[machine] = &nodes[i]
		} else if n.Created.After(c.unidentified) && c.awaitsIdentity(&nodes[i]) {
			c.unidentified = n.Created
		}
		c.setState(&nodes[i], nil)
	}
	for _, g := range c.Groups {
		c.findJoining(g, resembling)
		c.buildTemplate(g)
	}
	c.findSlowestBoots()
	for _, g := range c.Groups {
		c.countMachines(g, resembling)
	}
	c.cutPatience()
	c.surveyClusters()
	c.Halted = c.halt()
	return c
}

// addMember puts a node in its group. Where the provider has a GPU label of its own, or gives a type only in the
// template, the node takes its type from there.
func (c *Cluster) addMember(g *Group, n *Node, instance int) {
	n.Group, n.From, n.Instance = g, g, &g.Instances[instance]
	g.Nodes = append(g.Nodes, n)
	g.tied[instance] = true
	if n.GPUType != "" || len(n.Allocatable.Scalars) == 0 {
		return
	}
	kind := n.Labels[c.Snapshot.GPULabel]
	if kind == "" && g.Template != nil && n.Allocatable.GPUs() > 0 {
		kind = g.Template.GPUType
	}
	if kind != "" && hasExtended(n.Allocatable) {
		n.Node = new(*n.Node)
		n.GPUType = kind
	}
}

// Before reports whether t is still to come, and if so has the plan made again then.
func (c *Cluster) Before(t time.Time) bool {
	if !c.Now.Before(t) {
		return false
	}
	if c.Wake.IsZero() || t.Before(c.Wake) {
		c.Wake = t
	}
	return true
}

func (c *Cluster) tooMany(broken, total int) bool {
	h := &c.Options.Health
	return broken > h.OKUnreadyCount && 100*float64(broken) > h.MaxUnreadyPercent*float64(total)
}

// halt is the health gate. It looks at managed nodes only: others may be broken for ever, and not by our doing.
func (c *Cluster) halt() *cluster.Finding {
	for _, kind := range []cluster.Kind{cluster.Nodes, cluster.Pods} {
		if c.Snapshot.Access[kind].Blind() {
			return plan.Unreadable(kind)
		}
	}
	unready := 0
	for _, g := range c.Groups {
		unready += g.Counts.Unready
	}
	if c.tooMany(unready, c.managed) {
		return new(cluster.Findingf(plan.ReasonClusterUnhealthy,
			"%d of %d autoscaled nodes are not ready, so no node is added or removed", unready, c.managed).
			WithFix("fix the nodes, or raise --max-total-unready-percentage or --ok-total-unready-count"))
	}
	if !c.Options.ScaleUp.FromEmptyCluster &&
		!slices.ContainsFunc(c.Nodes, func(n *Node) bool { return n.State == plan.NodeReady }) {
		return new(cluster.Findingf(plan.ReasonClusterUnhealthy, "the cluster has no ready node").
			WithFix("set --scale-up-from-zero=true"))
	}
	return nil
}

// newestFirst orders nodes by age, and by name among equals.
func newestFirst(a, b *Node) int {
	return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(a.ID, b.ID))
}

// Price is what the node costs: its group's price, or an estimate from its size.
func (n *Node) Price() cluster.Price {
	if n.Group == nil {
		return plan.PriceOf(cluster.Price{}, n.Node)
	}
	return plan.PriceOf(n.Group.Price, n.Node)
}

const (
	// PDBRecovery is how long a PDB that we have spent is given to recover before it counts as a blocker.
	PDBRecovery = 2 * time.Minute
	// TerminationSlack is how long past its deadline and grace period a pod is waited for.
	TerminationSlack = 30 * time.Second
)

// LongTerminating reports whether a pod should have ended long ago.
func (c *Cluster) LongTerminating(p *cluster.Pod) bool {
	return p.Terminating() && !c.Before(p.Deadline.Add(p.Grace+TerminationSlack))
}

// Node returns the named node, or nil.
func (c *Cluster) Node(name string) *Node {
	if i, ok := c.Snapshot.NodeIndex(name); ok {
		return c.Nodes[i]
	}
	return nil
}
