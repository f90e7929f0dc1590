package control

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider"
)

// fleetInterval is the least time between reads of the Fleet that no write of ours calls for.
const fleetInterval = 100 * time.Millisecond

// fleetState is what the provider last said, and what we have asked of it since.
type fleetState struct {
	last     *cluster.Fleet
	fault    *cluster.Finding
	faultAt  time.Time
	answered bool
	failed   sets.Set[string] // the instances of last that are Failed

	reading bool
	stale   bool
	next    retries

	// writes holds at most one write for each group, from the moment that it is issued until a read that began
	// after it returned. That goes for a refused write too, since part of it may have been carried out.
	writes map[string]*write
}

// write is a change to one group.
type write struct {
	from, to int
	deletes  []string
	// unjoined names the nodes that the machines to be deleted would have. The write is not made if one exists.
	unjoined []string

	returned bool
	// urgent says that scale-up must be decided again as soon as the write has been read back.
	urgent bool
}

// writing reports whether a group can take no write just now.
func (c *Controller) writing(group string) bool { return c.fleet.writes[group] != nil }

// size is a group's target as a Plan counts it.
func (c *Controller) size(g *cluster.Group) int { return g.Target - c.memory.Foreign(g.ID) }

// send makes a write to a group that has none under way.
func (c *Controller) send(
	group string, w *write, call func(context.Context, provider.Provider) error, then func(*cluster.Failure),
) {
	c.fleet.writes[group] = w
	c.showFleet()
	start(c, func(ctx context.Context, api API, p provider.Provider) (struct{}, error) {
		for _, name := range w.unjoined {
			if _, err := api.GetNode(ctx, name); !apierrors.IsNotFound(err) {
				return struct{}{}, &cluster.Failure{Kind: cluster.Retry,
					Message: "the node " + name + " may have joined after all"}
			}
		}
		return struct{}{}, call(ctx, p)
	}, func(_ struct{}, err error) {
		w.returned, c.fleet.stale = true, true
		if c.fleet.fault == nil {
			c.fleet.next = retries{}
		}
		then(failureOf(err))
	})
}

func (c *Controller) readFleet() {
	f := &c.fleet
	if f.reading || !f.stale || c.before(f.next.next) {
		return
	}
	f.reading = true
	f.stale = false
	f.next.next = c.now.Add(fleetInterval)
	var shown []string
	for group, w := range f.writes {
		if w.returned {
			shown = append(shown, group)
		}
	}
	start(c, func(ctx context.Context, _ API, p provider.Provider) (*cluster.Fleet, error) {
		return p.Fleet(ctx)
	}, func(fleet *cluster.Fleet, err error) {
		f.reading, f.answered = false, true
		if err != nil {
			c.fleetFailed(err)
		} else {
			c.fleetRead(fleet, shown)
		}
		c.showFleet()
	})
}

func (c *Controller) fleetFailed(err error) {
	f := &c.fleet
	if f.fault == nil {
		f.faultAt = c.now
	}
	fault := cluster.Findingf(ReasonProviderUnreadable, "the node groups cannot be read: %v", err)
	if failure := (*cluster.Failure)(nil); errors.As(err, &failure) {
		fault.Fix = failure.Fix
	}
	f.fault, f.stale = &fault, true
	f.next.tried(c.now, time.Second/2, 15*time.Second)
}

// fleetRead takes a Fleet that shows the writes to the given groups.
func (c *Controller) fleetRead(fleet *cluster.Fleet, shown []string) {
	f := &c.fleet
	failed := sets.New[string]()
	for _, g := range fleet.Groups {
		for i := range g.Instances {
			if g.Instances[i].State == cluster.Failed {
				failed.Insert(g.Instances[i].ID)
			}
		}
	}
	if f.fault != nil || !f.failed.IsSuperset(failed) {
		c.scaleUp.urgent = true
	}
	for _, group := range shown {
		c.scaleUp.urgent = c.scaleUp.urgent || f.writes[group].urgent
		c.scaleUp.stale = true
		delete(f.writes, group)
	}
	f.last, f.failed, f.fault, f.next.tries = fleet, failed, nil, 0
}

// showFleet gives the Store the last Fleet with our writes laid over it.
func (c *Controller) showFleet() {
	fleet := c.fleet.last
	if fleet != nil && len(c.fleet.writes) > 0 {
		overlaid := *fleet
		overlaid.Groups = slices.Clone(fleet.Groups)
		for i, g := range overlaid.Groups {
			if w := c.fleet.writes[g.ID]; w != nil {
				overlaid.Groups[i] = w.over(*g)
			}
		}
		fleet = &overlaid
	}
	c.apply(cluster.FleetSeen{Fleet: fleet, Fault: c.fleet.fault})
}

// over returns the group as it is after the write, whether it shows none, some or all of the write already.
func (w *write) over(g cluster.Group) *cluster.Group {
	switch {
	case w.to > w.from:
		g.Target = max(g.Target, w.to)
	case w.to < w.from:
		g.Target = min(g.Target, w.to)
	}
	if len(w.deletes) > 0 {
		g.Instances = slices.Clone(g.Instances)
		for i := range g.Instances {
			if slices.Contains(w.deletes, g.Instances[i].ID) {
				g.Instances[i].State = cluster.Deleting
			}
		}
	}
	return &g
}
