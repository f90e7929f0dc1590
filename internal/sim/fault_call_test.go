package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// verb is a kind of call.
type verb string

const (
	readNode       verb = "get node"
	readNodes      verb = "list nodes"
	readPods       verb = "list pods"
	readStatus     verb = "get status"
	readFleet      verb = "list groups"
	updateNode     verb = "update node"
	evictPod       verb = "evict"
	readDeployment verb = "get deployment"
	relabelPod     verb = "relabel"
	readPod        verb = "get pod"
	nominatePod    verb = "nominate"
	writeStatus    verb = "write status"
	resizeGroup    verb = "resize"
	removeMachines verb = "remove"
	alterMachine   verb = "alter"
	markMachines   verb = "mark"
	unmarkMachines verb = "unmark"
)

var (
	commonWrites = []verb{updateNode, evictPod, writeStatus, resizeGroup, removeMachines}
	writeVerbs   = append([]verb{relabelPod, nominatePod, alterMachine, markMachines, unmarkMachines}, commonWrites...)
	cloudVerbs   = []verb{readFleet, resizeGroup, removeMachines, alterMachine, markMachines, unmarkMachines}
)

// mishap is what can go wrong with one call.
type mishap string

const (
	killedBefore mishap = "killed before"
	killedAfter  mishap = "killed after"
	replyLost    mishap = "reply lost"
	landsLate    mishap = "lands after its time-out"
	conflict     mishap = "conflict"
	throttled    mishap = "throttled"
	timesOut     mishap = "times out"
	slowCall     mishap = "slow"
)

// mishaps lists them all. Those from throttled on befall reads too.
var mishaps = []mishap{killedBefore, killedAfter, replyLost, landsLate, conflict, throttled, timesOut, slowCall}

var errNoReply = errors.New("no reply came")

func (p *replica) drawMishap(v verb, write bool) mishap {
	if write {
		p.writes++
		if m := p.appointed[p.writes]; m != "" {
			return m
		}
	}
	if p.elapsed < p.away[slices.Contains(cloudVerbs, v)] {
		return timesOut
	}
	rate := p.mishapRate
	switch {
	case v == resizeGroup && rate > 0 && p.view != nil && len(p.view.Plan.ForRunningPods) > 0: // these are rarer still
		rate = 0.6
	case v == readFleet && p.fake != nil: // one Fleet takes many
		rate /= 5
	case write && slices.Contains(cloudVerbs, v): // they are few, and matter most
		rate = min(4*rate, 0.6)
	}
	if !p.stormy() || len(p.mishaps) == 0 || p.dice.Float64() >= rate {
		return ""
	}
	if m := pick(p.dice, p.mishaps...); write || slices.Index(mishaps, m) >= slices.Index(mishaps, throttled) {
		return m
	}
	return ""
}

// send carries one call to the world and its reply back. Do is told whether the caller is still waiting for it. A call
// that has left lands whatever becomes of the replica.
func (p *replica) send(v verb, what string, do func(awaited bool) error) error {
	if p.dead {
		return errKilled
	}
	t, write := p.task, slices.Contains(writeVerbs, v)
	if write {
		p.askedToWrite(v)
	}
	m := p.drawMishap(v, write)
	p.saw("call: " + string(v))
	if m != "" {
		p.saw("fault: " + string(m) + ": " + string(v))
		p.tell("fault: %s: %s %s", m, v, what)
	}
	out, back := p.oneWay(), p.oneWay()
	replied, outcome := out+back, error(nil)
	switch patience := pick(p.dice, time.Second, time.Second, 10*time.Second, time.Minute); m {
	case killedBefore:
		p.kill()
		return errKilled
	case replyLost, timesOut:
		replied, outcome = patience, errNoReply
	case landsLate:
		out = patience + between(p.dice, 0, 20*time.Second)
		replied = patience
		outcome = errNoReply
	case slowCall:
		replied = between(p.dice, time.Second, 9*time.Second)
		out = between(p.dice, 0, replied)
	case throttled, conflict:
		outcome = p.refusal(v, m)
	case killedAfter:
	}
	if m != "" {
		p.trouble(max(out, replied))
	}
	if m != timesOut && (outcome == nil || errors.Is(outcome, errNoReply)) {
		p.after(out, func() {
			err := do(m != landsLate && !p.dead && p == p.leader)
			if outcome == nil {
				outcome = err
			}
			p.landed(v, what, write, err)
			if m == killedAfter {
				p.kill()
			}
		})
	}
	if !t.sleep(replied) {
		p.dead = true
		return errKilled
	}
	return outcome
}

func (p *replica) landed(v verb, what string, write bool, err error) {
	switch {
	case err != nil:
		p.tell("refused %s %s: %v", v, what, err)
	case write || v == readPods:
		p.tell("call %s %s", v, what)
		p.pounce()
	}
}

// refusal is the answer to a call that is not carried out. A conflict over a Node needs none, since it is a real one.
func (p *replica) refusal(v verb, m mishap) error {
	switch {
	case slices.Contains(cloudVerbs, v):
		return &cluster.Failure{Kind: cluster.Retry, Code: string(m), Message: string(m)}
	case m == throttled:
		return apierrors.NewTooManyRequests("throttled", 0)
	case v == updateNode:
		p.editNode(p.contested, func(*corev1.Node) {})
		return nil
	}
	return apierrors.NewConflict(corev1.Resource("objects"), "", errors.New("the object has been modified"))
}

// thinkingTime is how long a result takes to reach the loop.
func (p *replica) thinkingTime() time.Duration {
	if p.stormy() && slices.Contains(p.mishaps, slowCall) && p.dice.Float64() < p.mishapRate/4 {
		d := between(p.dice, 0, 4*time.Second)
		p.trouble(d)
		return d
	}
	return time.Millisecond
}

// cloud is a replica's provider. Where machines are marked first, as under Cluster API, a Remove is two writes.
type cloud struct{ *replica }

func (cloud) Wait(context.Context) {}

func (c cloud) Fleet(context.Context) (*cluster.Fleet, error) {
	var fleet *cluster.Fleet
	t, at := c.task, time.Duration(0)
	err := c.send(readFleet, "", func(bool) error {
		fleet = c.fleet()
		at = c.elapsed
		if c.ownerless {
			fleet.Owner = ""
		}
		for _, g := range fleet.Groups {
			neighbours := c.neighbours[c.group(g.ID)]
			g.Instances = append(g.Instances, neighbours...)
			g.Target += len(neighbours)
			for i := range g.Instances {
				g.Instances[i].Marked = c.marked[g.Instances[i].ID]
				if c.ownerless {
					g.Instances[i].Owner = ""
				}
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	t.fleetAt = at
	c.noteFleet(fleet, at)
	return fleet, nil
}

// write passes the fence, as each request of a real provider does.
func (c cloud) write(v verb, what string, do func(awaited bool) error) error {
	if err := c.fence.Check(); err != nil {
		return failure(cluster.Retry, "%v", err)
	}
	return c.send(v, what, do)
}

func (c cloud) Resize(_ context.Context, name string, from, to int) error {
	g := c.group(name)
	asked := &intent{at: c.elapsed, knownAt: c.fleetAt, replaces: c.replaces(g, from, to)}
	c.askedToResize(g, from, to)
	var landed time.Duration
	err := c.write(resizeGroup, fmt.Sprintf("%s from %d to %d", name, from, to), func(awaited bool) error {
		others := len(c.neighbours[g])
		err := c.resize(name, from-others, to-others)
		landed = c.elapsed
		if err == nil {
			c.resized(g, to-from, asked, awaited)
		}
		return err
	})
	if to > from {
		c.scaleUpEnded(g, landed, asked, err)
	}
	return err
}

func (c cloud) Remove(_ context.Context, name string, instances []string) error {
	g := c.group(name)
	knownAt := c.fleetAt
	what := strings.Join(instances, " ")
	c.askedToRemove(instances)
	if c.marked != nil {
		if err := c.write(markMachines, what, c.marker(instances, true)); err != nil {
			return failure(cluster.Retry, "%v", err) // the target is untouched
		}
	}
	return c.write(removeMachines, what, func(awaited bool) error {
		c.removing(g, instances, knownAt, awaited)
		return c.remove(name, instances)
	})
}

func (c cloud) Release(_ context.Context, _ string, instances []string) error {
	return c.write(unmarkMachines, strings.Join(instances, " "), c.marker(instances, false))
}

// marker leaves out the marks that are the real provider's own to lift, at the group's next removal: one that lands
// late, and one on a machine without a node.
func (c cloud) marker(instances []string, on bool) func(bool) error {
	return func(awaited bool) error {
		for _, id := range instances {
			if awaited && c.node(id) != nil {
				c.marked[id] = on
			}
		}
		return nil
	}
}
