package e2e

import (
	"fmt"
	"math"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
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

// round plays 30 Deployments, each of which rolls out once in two periods on average.
func (c tides) round(b *testing.B, p player) {
	const step = 5 * time.Second
	r := newRound(b, p, c.pace, c.shapes...)
	r.start(c.period / 12)
	dice := r.dice(2)
	var apps []tidal
	for _, set := range r.draw(30, 24) {
		app := tidal{peak: float64(*set.Spec.Replicas), phase: 0.2*dice.Float64() - 0.1}
		app.Deployment = &appsv1.Deployment{ObjectMeta: set.ObjectMeta, Spec: appsv1.DeploymentSpec{
			Replicas: new(app.replicas(0)), Selector: set.Spec.Selector, Template: set.Spec.Template,
		}}
		r.Create(app.Deployment, &policyv1.PodDisruptionBudget{ObjectMeta: set.ObjectMeta, Spec: policyv1.PodDisruptionBudgetSpec{
			Selector: set.Spec.Selector, MaxUnavailable: new(intstr.FromInt32(2)),
		}})
		r.pods += int(*app.Spec.Replicas)
		apps = append(apps, app)
	}
	r.awaitBound()

	var cost, waited float64
	evictedBefore, began, length := r.evictions(), time.Now(), time.Duration(c.periods)*c.period
	for last, next := began, step; last.Sub(began) < length; time.Sleep(time.Second / 2) {
		for ; next <= time.Since(began); next += step {
			for _, app := range apps {
				replicas := app.replicas(float64(next) / float64(c.period))
				rollout := dice.Float64() < float64(step)/float64(2*c.period)
				if replicas == *app.Spec.Replicas && !rollout {
					continue
				}
				r.Update(app.Deployment, func() {
					app.Spec.Replicas = &replicas
					if rollout {
						app.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "REVISION", Value: fmt.Sprint(next)}}
					}
				})
			}
		}
		span := time.Since(last)
		last = last.Add(span)
		cost += r.cost() * span.Seconds()
		waited += float64(len(r.workload("spec.nodeName="))) * span.Seconds()
	}
	b.ReportMetric(cost/time.Since(began).Seconds(), "mean-cost/h")
	b.ReportMetric(waited, "waited-s")
	b.ReportMetric(float64(r.evictions()-evictedBefore), "evictions")
	r.finish()
}
