package sim

import (
	"time"

	"github.com/bellows-autoscaler/bellows/internal/control"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// Fact is one thing that happened in the cloud or the cluster, whatever the controller believes or reports.
type Fact struct {
	Kind FactKind
	At   time.Duration

	Group   *scenario.Group // as it is defined now
	Machine string          // which is also its node's name
	Price   float64         // the machine's, by the hour
	Count   int

	Workload *scenario.Workload
	Pod      string
}

// FactKind says what happened, and so which fields of a Fact are set.
type FactKind int

// The kinds of Fact. The opening state is told in the same terms, at time zero.
const (
	GroupDefined FactKind = iota // Group
	GroupAsked                   // Group, for Count more machines, whether or not it has them

	MachineMade     // Group, Machine and Price, as for the next three
	MachineUsable   // its boot is over
	MachineDeleting // the cloud has accepted its deletion
	MachineGone     // its bill ends

	WorkloadScaled // Workload, to Count replicas

	PodCreated // Workload and Pod, as for the rest
	PodBound   // to Machine
	PodDrained // evicted from a node that is tainted for deletion
	PodMoved   // evicted from any other node
	PodEnding  // it is terminating
	PodGone

	EventHappened // one of the scenario's
)

// NewObserved is New, with a function that is told every Fact as it happens.
func NewObserved(sc *scenario.Scenario, options *control.Options, seed uint64, observe func(Fact)) *Simulation {
	s := withoutMachines(sc, options, seed)
	s.observe = observe
	for _, g := range s.groups {
		s.tell(Fact{Kind: GroupDefined, Group: g.spec})
		s.populate(g)
	}
	s.open()
	return s
}

func (s *Simulation) tell(f Fact) {
	if s.observe != nil {
		f.At = s.elapsed
		s.observe(f)
	}
}

func (s *Simulation) tellMachine(kind FactKind, m *machine) {
	s.tell(Fact{Kind: kind, Group: m.group.spec, Machine: m.name, Price: m.price})
}

func (s *Simulation) tellPod(kind FactKind, p *pod) {
	s.tell(Fact{Kind: kind, Workload: p.owner.spec, Pod: p.object.Name, Machine: p.object.Spec.NodeName})
}
