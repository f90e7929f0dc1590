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
	// again is the earliest time at which a timer that was consulted runs out.
	again time.Time
}

type node struct {
	*cluster.Node

	id       fit.NodeID
	group    *group // nil if it is in none
	instance *cluster.Instance
	state    NodeState
	lacks    string // what a starting or unready node is waiting for
	stalled  string // the same, for a node that has run out of time to start
}

// machine is an instance that has no node.
type machine struct {
	*cluster.Instance
	absence
}

// askedAt is when the wait for the machine's node began.
func (m machine) askedAt() time.Time {
	if m.lost || m.Created.IsZero() {
		return m.since
	}
	return m.Created
}

type group struct {
	*cluster.Group

	memory                     groupMemory
	provisionTime, startupTime time.Duration
	bootTime                   time.Duration // the usual; zero if unknown

	nodes  []*node
	tied   []bool    // by position in Instances: it is the machine of one of nodes
	absent []machine // not being deleted
	// unmade counts the machines that the target asks for and the provider does not list.
	unmade      int
	unmadeSince time.Time
	// onTime and overdue count the machines that have no node yet and may still get one.
	onTime, overdue int
	hopeless        int // of the target: failed, or past the provision time
	counts          Counts
	healthy         bool
	stalled         *node // one that has just run out of time to start

	template *cluster.Node // with its daemon pods; nil if unknown
	proven   *shape        // what its nodes show, if that is worth remembering
	price    cluster.Price
}

func takeCensus(in Input) *census {
	s := in.Snapshot
	c := &census{Input: in, nodes: make([]*node, len(s.Nodes))}
	groups := make(map[string]*group, len(s.Groups))
	for _, g := range s.Groups {
		groups[g.ID] = &group{
			Group: g, memory: in.Memory.groups[g.ID],
			nodes: make([]*node, 0, len(g.Instances)), tied: make([]bool, len(g.Instances)),
			provisionTime: override(g.Options.ProvisionTime, in.Options.Health.ProvisionTime),
			startupTime:   override(g.Options.StartupTime, in.Options.Health.StartupTime),
		}
		c.groups = append(c.groups, groups[g.ID])
	}
	nodes := make([]node, len(s.Nodes))
	resembled := map[string]bool{}
	for i, n := range s.Nodes {
		nodes[i] = node{Node: n, id: fit.NodeID(i)}
		c.nodes[i] = &nodes[i]
		switch m := s.Members[n.Name]; {
		case m.Group != nil:
			g := groups[m.Group.ID]
			nodes[i].group, nodes[i].instance = g, m.Instance
			g.nodes, g.tied[m.Index] = append(g.nodes, &nodes[i]), true
		case m.Resembles != "":
			// A node gets its provider ID a moment after it joins. Until it opens, its machine is still arriving.
			resembled[m.Resembles] = !c.initializing(n)
			c.judge(&nodes[i], nil)
		default:
			c.judge(&nodes[i], nil)
		}
	}
	slowest := 0
	for _, g := range c.groups {
		slowest = max(slowest, g.memory.BootSeconds)
	}
	for _, g := range c.groups {
		// A group that has never been seen to boot may be of a slower kind than any that has.
		g.bootTime = time.Duration(cmp.Or(g.memory.BootSeconds, 2*slowest)) * time.Second
		c.model(g)
		c.countMachines(g, resembled)
	}
	c.halted = c.halt()
	return c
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

// countMachines works out what is on its way to a group. It needs only the target and the list of machines, so a
// restart changes nothing.
func (c *census) countMachines(g *group, resembled map[string]bool) {
	alive := 0
	for i := range g.Instances {
		instance := &g.Instances[i]
		if instance.State == cluster.Deleting {
			continue
		}
		if alive++; g.tied[i] || resembled[instance.ID] {
			continue
		}
		a, seen := g.memory.absent[instance.ID]
		if !seen {
			_, lost := g.memory.joined[instance.ID]
			a = absence{since: c.Now, lost: lost}
		}
		// A machine with a node that we never saw may serve another cluster. It is neither awaited nor removed.
		if joinedElsewhere := instance.NodeName != "" && instance.State == cluster.Running && !a.lost; joinedElsewhere && !g.young(instance, c.Now) {
			g.counts.Elsewhere++
			continue
		}
		g.absent = append(g.absent, machine{instance, a})
	}
	if g.unmade, g.unmadeSince = max(0, g.Target-alive), c.Now; g.unmade == g.memory.unmade {
		g.unmadeSince = g.memory.unmadeSince
	}
	for _, a := range g.absent {
		switch {
		case a.State == cluster.Failed:
			g.counts.Failed++
		case !c.before(a.askedAt().Add(g.provisionTime)):
			g.counts.LongUnregistered++
		default:
			if g.counts.Unregistered++; !a.lost {
				c.expect(g, a.askedAt(), 1)
			}
		}
	}
	if g.unmade > 0 && c.before(g.unmadeSince.Add(g.provisionTime)) {
		c.expect(g, g.unmadeSince, g.unmade)
	}
	if g.hopeless = g.counts.Failed + g.counts.LongUnregistered; g.unmadeTimedOut(c.Now) {
		g.hopeless += g.unmade
	}
	// Machines beyond the target, as in a rollout, replace others and add no room.
	g.onTime = max(0, g.onTime-max(0, alive-g.Target))
	g.counts.Arriving = g.counts.Starting + g.onTime
	g.healthy = !c.tooMany(g.counts.Unready+g.counts.LongUnregistered, len(g.nodes)+g.counts.LongUnregistered)
}

// leastPatience keeps a group that boots in seconds from being given up on for a hiccup.
const leastPatience = 20 * time.Second

// expect counts machines as on time, or as overdue once they have taken twice the usual boot time and the group has
// stopped delivering.
func (c *census) expect(g *group, since time.Time, n int) {
	patience := max(2*g.bootTime, leastPatience)
	if g.bootTime == 0 || c.before(since.Add(patience)) || c.before(g.memory.lastArrival.Add(patience/2)) {
		g.onTime += n
	} else {
		g.overdue += n
	}
}

func (g *group) young(i *cluster.Instance, now time.Time) bool {
	return now.Sub(i.Created) < g.provisionTime
}

func (g *group) timedOut(m machine, now time.Time) bool {
	return m.State != cluster.Failed && now.Sub(m.askedAt()) >= g.provisionTime
}

func (g *group) unmadeTimedOut(now time.Time) bool {
	return g.unmade > 0 && now.Sub(g.unmadeSince) >= g.provisionTime
}

// bootTimeOnRecord is the median time from a machine's creation to its node's. Gaps too short for a boot, or past
// the provision time, are those of machines that were adopted or that registered again.
func (g *group) bootTimeOnRecord() time.Duration {
	var took []time.Duration
	for _, n := range g.nodes {
		if d := n.Created.Sub(n.instance.Created); d >= leastPatience && d < g.provisionTime {
			took = append(took, d)
		}
	}
	if len(took) == 0 {
		return 0
	}
	slices.Sort(took)
	return took[len(took)/2]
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
	unready, managed := 0, 0
	for _, g := range c.groups {
		unready, managed = unready+g.counts.Unready, managed+len(g.nodes)
	}
	if c.tooMany(unready, managed) {
		return new(fixed(finding(ReasonClusterUnhealthy, "%d of %d autoscaled nodes are not ready, so nothing is bought or removed", unready, managed),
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
