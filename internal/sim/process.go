package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// process is one life of the controller. It is the control.API and the provider.Provider of its own effects, so that
// nothing that a killed process had under way reaches the world.
type process struct {
	sim        *Simulation
	controller *control.Controller
	inbox      map[time.Duration][]control.Event // by when they arrive
	wake       time.Duration
}

// call is one request by the controller.
type call struct {
	text  string // "resize spot from 0 to 3"
	write bool
}

var errKilled = errors.New("the process was killed")

// start brings up a controller with the saved state that the last one left, unless one is running or it is too soon.
func (s *Simulation) start() {
	if s.process != nil || s.elapsed < s.upAt {
		return
	}
	var saved []byte
	if s.view != nil {
		saved = s.view.SavedState()
	}
	s.process = &process{sim: s, controller: control.New(s.options, saved), inbox: map[time.Duration][]control.Event{}}
	s.trace("controller started")
	for _, d := range s.api.list() {
		s.process.deliver(0, control.Observed{Delta: d})
	}
}

func (s *Simulation) restart(down time.Duration) {
	s.process = nil
	s.upAt = max(s.upAt, s.elapsed+down)
	s.trace("controller killed")
	s.after(down, s.start)
}

func (p *process) alive() bool { return p.sim.process == p }

// deliver hands the controller events after a delay. Those that arrive together go into one Step.
func (p *process) deliver(delay time.Duration, events ...control.Event) {
	at := p.sim.elapsed + delay
	waiting, due := p.inbox[at]
	p.inbox[at] = append(waiting, events...)
	if due {
		return
	}
	p.sim.after(delay, func() {
		events := p.inbox[at]
		delete(p.inbox, at)
		if p.alive() && (len(events) > 0 || at == p.wake) {
			p.step(events)
		}
	})
}

func (p *process) step(events []control.Event) {
	s := p.sim
	out := p.controller.Step(s.now(), events)
	if out.View != nil {
		s.view = out.View
	}
	for _, r := range out.Records {
		s.record(r)
	}
	for _, effect := range out.Effects {
		s.after(s.oneWay(), func() {
			if !p.alive() {
				return
			}
			if result := effect.Do(context.Background(), p, p); result != nil {
				p.deliver(s.oneWay(), result)
			}
		})
	}
	p.wake = scenario.Never
	if !out.Wake.IsZero() {
		delay := max(out.Wake.Sub(s.now()), time.Millisecond)
		p.wake = s.elapsed + delay
		p.deliver(delay)
	}
}

// oneWay is how long a request or a reply travels. It varies, so effects do not finish in the order of their making.
func (s *Simulation) oneWay() time.Duration {
	return time.Duration(2+s.latency.IntN(18)) * time.Millisecond
}

func (p *process) call(c call, do func() error) error {
	return p.sim.around(c, func() error {
		if !p.alive() {
			return errKilled
		}
		err := do()
		switch {
		case err != nil:
			p.sim.tracef("refused %s: %v", c.text, err)
		case c.write:
			p.sim.trace("call " + c.text)
		}
		return err
	})
}

// GetNode implements control.API.
func (p *process) GetNode(_ context.Context, name string) (n *corev1.Node, err error) {
	err = p.call(call{text: "get " + name}, func() error {
		n, err = p.sim.getNode(name)
		return err
	})
	return n, err
}

// UpdateNode implements control.API.
func (p *process) UpdateNode(_ context.Context, n *corev1.Node) (stored *corev1.Node, err error) {
	text := "update " + n.Name + " to " + marks(n)
	err = p.call(call{text: text, write: true}, func() error {
		stored, err = p.sim.updateNode(n)
		return err
	})
	return stored, err
}

// marks lists a node's taints and its cordon.
func marks(n *corev1.Node) string {
	var list []string
	for _, t := range n.Spec.Taints {
		if t.Key != corev1.TaintNodeUnschedulable {
			list = append(list, t.Key)
		}
	}
	slices.Sort(list)
	if n.Spec.Unschedulable {
		list = append(list, "cordoned")
	}
	return "[" + strings.Join(list, " ") + "]"
}

// PodsOn implements control.API.
func (p *process) PodsOn(_ context.Context, node string) (pods []corev1.Pod, err error) {
	err = p.call(call{text: "list pods on " + node}, func() error {
		if m := p.sim.machines[node]; m != nil {
			for _, on := range m.pods {
				pods = append(pods, *on.object.DeepCopy())
			}
		}
		return nil
	})
	return pods, err
}

// Evict implements control.API.
func (p *process) Evict(_ context.Context, e *policyv1.Eviction) error {
	return p.call(call{text: "evict " + keyOf(e), write: true}, func() error { return p.sim.evict(e) })
}

// Fleet implements provider.Provider.
func (p *process) Fleet(context.Context) (f *cluster.Fleet, err error) {
	err = p.call(call{text: "list groups"}, func() error {
		f = p.sim.fleet()
		return nil
	})
	return f, err
}

// Wait implements provider.Provider. It never blocks: the cloud sends FleetChanged itself.
func (*process) Wait(context.Context) {}

// Resize implements provider.Provider.
func (p *process) Resize(_ context.Context, group string, from, to int) error {
	text := fmt.Sprintf("resize %s from %d to %d", group, from, to)
	return p.call(call{text: text, write: true}, func() error { return p.sim.resize(group, from, to) })
}

// Remove implements provider.Provider.
func (p *process) Remove(_ context.Context, group string, instances []string) error {
	text := "remove " + strings.Join(instances, " ")
	return p.call(call{text: text, write: true}, func() error { return p.sim.remove(group, instances) })
}
