// Package control is the autoscaler's loop as a state machine. It has no goroutine and no clock, so that a live
// cluster and the simulator drive the same code:
//
//	out := c.Step(now, events)
//	run each of out.Effects, in any order or all at once, and feed its Event to a later Step
//	call Step again at the next event, or at out.Wake
package control

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// Event is something that happened: an Observed, a FleetChanged, or the result of an Effect.
type Event interface{ event() }

// Observed is a change in the cluster.
type Observed struct{ Delta cluster.Delta }

// FleetChanged says that the provider's Wait has returned.
type FleetChanged struct{}

func (Observed) event()     {}
func (FleetChanged) event() {}

// Effect is work that may block. It touches none of the Controller's state.
type Effect interface {
	Do(ctx context.Context, api API, p provider.Provider) Event
}

// API is the live reads and the writes that effects make on a cluster. Errors are the API server's.
type API interface {
	GetNode(ctx context.Context, name string) (*corev1.Node, error)
	UpdateNode(ctx context.Context, n *corev1.Node) (*corev1.Node, error)
	// PodsOn lists a node's pods with a consistent read.
	PodsOn(ctx context.Context, node string) ([]corev1.Pod, error)
	Evict(ctx context.Context, e *policyv1.Eviction) error
}

// Output is the result of a Step.
type Output struct {
	Effects []Effect
	Records []report.Record
	// View is set whenever a new decision has been made.
	View *report.View
	// Wake is when to call Step again if nothing happens first.
	Wake time.Time
}

// Controller holds the loop's state. It belongs to one goroutine.
type Controller struct{}

// New returns a Controller. It decides nothing until nodes and pods are Known, no kind is still Loading (for which
// it waits only so long) and it has asked for the Fleet. Hints are an earlier process's View.Hints, or nil.
func New(o *Options, hints []byte) *Controller { panic("unbuilt") }

// Step takes what has happened and says what to do.
func (c *Controller) Step(now time.Time, events []Event) Output { panic("unbuilt") }

// Options are the user's settings. Each field is the flag of like name, and the flag table holds its default.
type Options struct {
	Plan      plan.Options
	Namespace string
	DryRun    bool
	// ScanInterval is the longest that a change waits for the shrink half of a plan. Growth does not wait for it.
	ScanInterval time.Duration

	MaxRemovals int // --max-scale-down-parallelism
	MaxDrains   int // --max-drain-parallelism
	// SoftTaints is the most soft taints that change in one scan. Zero turns them off.
	SoftTaints      int
	Cordon          bool
	DelayAfterTaint time.Duration
	EvictionTime    time.Duration // --max-pod-eviction-time
	DeletionDelay   time.Duration // --node-deletion-delay-timeout
	DetachTime      time.Duration // --volume-detach-timeout
	// Grace caps the pods' grace periods, in rising order of priority. --max-graceful-termination-sec gives one band.
	Grace                []GraceBand
	EvictDaemonsEmpty    bool
	EvictDaemonsOccupied bool
}

// GraceBand caps the grace period of pods from one priority up. A cap of zero is none.
type GraceBand struct {
	Priority int32
	Cap      time.Duration
}
