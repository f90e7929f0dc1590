package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
)

// census is an Input with every node and machine sorted into its state. Both planners start from one.
type census struct {
	Input

	nodes  []*node // as in the Snapshot
	groups []*group
	halted *cluster.Finding
	// managed counts the nodes that are in a group. clusters holds each group's Owner, and whether that cluster has
	// nodes which this one does not show.
	managed  int
	clusters map[string]bool
	served   bool // some group has, or has had, a node here
	// unidentified is when the latest node registered that may yet turn out to be some group's.
	unidentified time.Time
	// asked and architecture are worked out when first needed.
	asked        *asked
	architecture string
	// again is the earliest time at which a timer that was consulted runs out.
	again time.Time
}

type node struct {
	*cluster.Node

	id       fit.NodeID
	group    *group // nil if it is in none
	instance *cluster.Instance
	// from is the group whose promise the node is held to: its own, or that of the machine which it is about to be tied to.
	from    *group
	state   NodeState
	lacks   string // what a starting or unready node is waiting for
	stalled string // the same, for a node that has run out of time to start
}

type group struct {
	*cluster.Group // with its foreign machines left out of its target

	listed                     *cluster.Group // as the provider lists it
	memory                     groupMemory
	provisionTime, startupTime time.Duration
	bootTime                   time.Duration // the usual; zero if unknown

	nodes   []*node
	joining []*node   // in no group yet, but like one of its machines
	tied    []bool    // by position in Instances: it is the machine of one of nodes
	absent  []machine // not being deleted
	// foreign are the machines without a node that are not counted as this cluster's.
	foreign   []machine
	resembled []machine // by a node that is not tied to them
	deleting  []*cluster.Instance
	// unmade counts the machines that the target asks for and the provider does not list.
	unmade      int
	unmadeSince time.Time
	// onTime and overdue count the machines that have no node yet and may still get one.
	onTime, overdue int
	// hopeless counts the machines of the target that make up no part of the minimum: those that failed or are past the
	// provision time, and the unproven ones that are waited for.
	hopeless, unproven int
	counts             Counts
	healthy            bool
	stalled            *node // one that has just run out of time to start

	template *cluster.Node // with its daemon pods; nil if unknown
	proven   *shape        // what its nodes show, if that is worth remembering
	missing  []string      // the labels that it defines and its nodes do not get
	price    cluster.Price
}

func takeCensus(in Input) *census {
	s := in.Snapshot
	c := &census{Input: in, nodes: make([]*node, len(s.Nodes))}
	groups := make(map[string]*group, len(s.Groups))
	for _, g := range s.Groups {
		groups[g.ID] = &group{
			Group: g, listed: g, memory: in.Memory.groups[g.ID],
			nodes: make([]*node, 0, len(g.Instances)), tied: make([]bool, len(g.Instances)),
			provisionTime: override(g.Options.ProvisionTime, in.Options.Health.ProvisionTime),
			startupTime:   override(g.Options.StartupTime, in.Options.Health.StartupTime),
		}
		c.groups = append(c.groups, groups[g.ID])
	}
	nodes := make([]node, len(s.Nodes))
	resembling := map[string]*node{} // by machine
	for i, n := range s.Nodes {
		nodes[i] = node{Node: n, id: fit.NodeID(i)}
		c.nodes[i] = &nodes[i]
		m := s.Members[n.Name]
		if m.Group != nil {
			c.addMember(groups[m.Group.ID], &nodes[i], m)
			continue
		}
		if m.Resembles != "" {
			resembling[m.Resembles] = &nodes[i]
		}
		c.judge(&nodes[i], nil)
		if n.Created.After(c.unidentified) && c.awaitsIdentity(&nodes[i]) {
			c.unidentified = n.Created
		}
	}
	slowest := 0
	for _, g := range c.groups {
		slowest = max(slowest, g.memory.BootSeconds)
	}
	for _, g := range c.groups {
		// A group that has never been seen to boot may be of a slower kind than any that has.
		g.bootTime = time.Duration(cmp.Or(g.memory.BootSeconds, 2*slowest)) * time.Second
		c.findJoining(g, resembling)
		c.model(g)
		c.countMachines(g, resembling)
	}
	c.surveyClusters()
	c.halted = c.halt()
	return c
}

// addMember puts a node in its group. Where the provider has a GPU label of its own, or gives a type only in the
// template, the node takes its type from there.
func (c *census) addMember(g *group, n *node, m cluster.Member) {
	n.group, n.from, n.instance = g, g, m.Instance
	g.nodes = append(g.nodes, n)
	g.tied[m.Index] = true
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

func override[T any](own *T, flag T) T {
	if own != nil {
		return *own
	}
	return flag
}

// before reports whether t is still to come, and if so has the plan made again then.
func (c *census) before(t time.Time) bool {
	if !c.Now.Before(t) {
		return false
	}
	if c.again.IsZero() || t.Before(c.again) {
		c.again = t
	}
	return true
}

func (c *census) tooMany(broken, total int) bool {
	h := &c.Options.Health
	return broken > h.OKUnreadyCount && 100*float64(broken) > h.MaxUnreadyPercent*float64(total)
}

// halt is the health gate. It looks at managed nodes only: others may be broken for ever, and not by our doing.
func (c *census) halt() *cluster.Finding {
	for _, kind := range []cluster.Kind{cluster.Nodes, cluster.Pods} {
		if c.Snapshot.Access[kind].Blind() {
			return unreadable(kind)
		}
	}
	unready := 0
	for _, g := range c.groups {
		unready += g.counts.Unready
	}
	if c.tooMany(unready, c.managed) {
		return new(fixed(finding(ReasonClusterUnhealthy, "%d of %d autoscaled nodes are not ready, so nothing is bought or removed", unready, c.managed),
			"mend the nodes, or raise --max-total-unready-percentage or --ok-total-unready-count"))
	}
	if !c.Options.Grow.FromEmptyCluster && !slices.ContainsFunc(c.nodes, func(n *node) bool { return n.state == NodeReady }) {
		return new(fixed(finding(ReasonClusterUnhealthy, "the cluster has no ready node"), "set --scale-up-from-zero=true"))
	}
	return nil
}

// newestFirst orders nodes by age, and by name among equals.
func newestFirst(a, b *node) int {
	return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(a.id, b.id))
}
