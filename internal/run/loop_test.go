package run

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control"
	"github.com/bellows-autoscaler/bellows/internal/provider"
)

type stepFunc func(time.Time, []control.Event) control.Output

func (f stepFunc) Step(now time.Time, events []control.Event) control.Output { return f(now, events) }

// cloud is a provider that never changes, and answers every call with one error.
type cloud struct {
	err    error
	writes int
}

func (c *cloud) Fleet(context.Context) (*cluster.Fleet, error)  { return &cluster.Fleet{}, nil }
func (c *cloud) Wait(ctx context.Context)                       { <-ctx.Done() }
func (c *cloud) Resize(context.Context, string, int, int) error { c.writes++; return c.err }
func (c *cloud) Remove(context.Context, string, []string) error { c.writes++; return c.err }

// hang is an effect that lasts as long as it is let.
type hang struct{}

func (hang) Do(ctx context.Context, _ control.API, _ provider.Provider) control.Event {
	<-ctx.Done()
	return control.FleetChanged{}
}

func TestLoopBatchesEventsWakesOnTimeAndOutlivesAHungEffect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type step struct {
			at     time.Duration
			events int
		}
		var steps []step
		start := time.Now()
		l := &loop{provider: new(cloud), events: make(chan control.Event, eventBuffer), stepped: func(time.Time, control.Output) {}}
		l.controller = stepFunc(func(now time.Time, events []control.Event) control.Output {
			if len(events) > 0 || len(steps) == 1 {
				steps = append(steps, step{now.Sub(start), len(events)})
			}
			if len(steps) == 1 {
				return control.Output{Effects: []control.Effect{hang{}}, Wake: now.Add(time.Second)}
			}
			return control.Output{Wake: now.Add(time.Hour)}
		})
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
		defer cancel()
		for range 100 {
			l.send(ctx, control.Observed{})
		}
		l.run(ctx)
		if want := []step{{0, 100}, {time.Second, 0}, {effectTimeout, 1}}; !slices.Equal(steps, want) {
			t.Errorf("steps = %v, want %v", steps, want)
		}
	})
}
