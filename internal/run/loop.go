package run

import (
	"context"
	"sync"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/control"
	"github.com/bellows-autoscaler/bellows/internal/provider"
)

const (
	// eventBuffer bounds how many whole objects wait for the loop. The watches block on it.
	eventBuffer = 512
	// effectTimeout keeps a hung call from holding its node or group for ever.
	effectTimeout = time.Minute
	// longestSleep lets the health check tell an idle loop from a stuck one.
	longestSleep = 10 * time.Second
	// fleetGap is the least time between two signs that the fleet has changed.
	fleetGap = 20 * time.Millisecond
	// stopGrace is how long a stopping loop waits for its cancelled effects.
	stopGrace = 2 * time.Second
	// partingTime is how long a stopping leader may take to clear its nominations.
	partingTime = 5 * time.Second
)

// loop gives the controller its clock and its goroutines.
type loop struct {
	controller interface {
		Step(time.Time, []control.Event) control.Output
	}
	api      control.API
	provider provider.Provider // nil in descheduling alone
	events   chan control.Event
	// stepped is told of every Step, and must not block.
	stepped func(time.Time, control.Output)
}

func (l *loop) send(ctx context.Context, e control.Event) {
	select {
	case l.events <- e:
	case <-ctx.Done():
	}
}

func (l *loop) run(ctx context.Context) {
	var running sync.WaitGroup
	if l.provider != nil {
		running.Go(func() { l.followFleet(ctx) })
	}
	wake := time.NewTimer(longestSleep)
	defer wake.Stop()
	for {
		batch := l.collect(ctx, wake.C)
		if ctx.Err() != nil {
			break
		}
		now := time.Now()
		out := l.controller.Step(now, batch)
		for _, effect := range out.Effects {
			running.Go(func() { l.do(ctx, effect) })
		}
		l.stepped(now, out)
		if sleep := time.Until(out.Wake); out.Wake.IsZero() || sleep > longestSleep {
			wake.Reset(longestSleep)
		} else {
			wake.Reset(sleep)
		}
	}
	stopped := make(chan struct{})
	go func() { running.Wait(); close(stopped) }()
	select {
	case <-stopped:
	case <-time.After(stopGrace):
	}
}

// collect waits for an event or the timer, and returns every event that is waiting by then.
func (l *loop) collect(ctx context.Context, wake <-chan time.Time) []control.Event {
	var batch []control.Event
	select {
	case e := <-l.events:
		batch = append(batch, e)
	case <-wake:
	case <-ctx.Done():
	}
	for range len(l.events) {
		batch = append(batch, <-l.events)
	}
	return batch
}

func (l *loop) do(ctx context.Context, effect control.Effect) {
	limited, cancel := context.WithTimeout(ctx, effectTimeout)
	defer cancel()
	if e := effect.Do(limited, l.api, l.provider); e != nil {
		l.send(ctx, e)
	}
}

func (l *loop) followFleet(ctx context.Context) {
	for ctx.Err() == nil {
		l.provider.Wait(ctx)
		l.send(ctx, control.FleetChanged{})
		time.Sleep(fleetGap)
	}
}
