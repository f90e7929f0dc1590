package e2e

import (
	"fmt"
	"math"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// tides is demand that swings between a third of its peak and all of it.
type tides struct {
	pace    pace
	period  time.Duration
	periods int
	shapes  []shape
}

// tidal is a Deployment that follows the tides, a little early or late.
type tidal struct {
	*appsv1.Deployment

	peak, phase float64
}

func (a tidal) replicas(periods float64) int32 {
	swing := (1 - math.Cos(2*math.Pi*(periods+a.phase))) / 2
	return max(1, int32(math.Round(a.peak*(1+2*swing)/3)))
}

// round plays 30 Deployments, each of which rolls out once in two periods on average. The bill starts when the pods of
// the first trough are bound.
func (c tides) round(b *testing.B, p player) {
	const step = 5 * time.Second
	r := newRound(b, p, c.pace, c.shapes...)
	r.start(c.period / 12)
	r.draw(30, 24)
	dice := r.dice(2)
	var apps []tidal
	for _, d := range r.apps {
		app := tidal{Deployment: d, peak: float64(*d.Spec.Replicas), phase: 0.2*dice.Float64() - 0.1}
		app.Spec.Replicas = new(app.replicas(0))
		apps = append(apps, app)
	}
	r.deploy()
	r.protect()
	r.awaitBound()

	var cost, floor, waited float64
	evictedBefore, began, next := r.evictions(), time.Now(), step
	r.sample(func(span time.Duration) bool {
		cost += r.cost() * span.Seconds()
		floor += r.floor() * span.Seconds()
		waited += float64(r.pending()) * span.Seconds()
		for ; next <= time.Since(began); next += step {
			for _, app := range apps {
				rollOut := dice.Float64() < float64(step)/float64(2*c.period)
				r.change(app.Deployment, app.replicas(float64(next)/float64(c.period)), rollOut)
			}
		}
		return time.Since(began) >= time.Duration(c.periods)*c.period
	})
	b.ReportMetric(cost/floor, "cost/floor")
	b.ReportMetric(waited, "waited-s")
	b.ReportMetric(float64(r.evictions()-evictedBefore), "evictions")
	r.finish()
}

func (r *round) change(app *appsv1.Deployment, replicas int32, rollOut bool) {
	if replicas == *app.Spec.Replicas && !rollOut {
		return
	}
	patch := client.MergeFrom(app.DeepCopy())
	app.Spec.Replicas = &replicas
	if rollOut {
		app.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "REVISION", Value: fmt.Sprint(app.Generation)}}
	}
	mustSucceed(r.b, r.Client.Patch(r.b.Context(), app, patch))
}
