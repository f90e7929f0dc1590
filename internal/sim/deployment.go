package sim

import (
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// This file is the Deployment controller of a replay, in which each ReplicaSet is a workload of its own.

// Rollout is what a Deployment asks for during a rolling update.
type Rollout struct {
	Replicas, Surge, Unavailable int
}

// deployment is the workloads of one Deployment.
type deployment struct {
	Rollout

	sets   []*workload // oldest first
	newest *workload   // nil unless it is being rolled out
}

// deploymentOf returns nil for a class that is no Deployment's.
func (d *Driver) deploymentOf(c *cluster.Class) *deployment {
	key := cluster.Owner{Namespace: c.Owner.Namespace, Name: d.controllers[c.Owner].Deployment()}
	if key.Name != "" && d.deployments[key] == nil {
		d.deployments[key] = &deployment{}
	}
	return d.deployments[key]
}

// Roll replaces the other pods of a class's Deployment with that class, as fast as the new pods get ready. It may be
// called again to change the class or the replicas.
func (d *Driver) Roll(c *cluster.Class, r Rollout, startup, shutdown time.Duration) {
	dep := d.deploymentOf(c)
	if dep.newest == nil {
		d.rolling = append(d.rolling, dep)
	} else {
		dep.newest.surging = 0
	}
	dep.Rollout, dep.newest = r, d.workloadFor(c, startup, shutdown)
	d.unsettle()
}

// rollDeployments takes each rollout one step on.
func (d *Driver) rollDeployments() {
	for _, dep := range slices.Clone(d.rolling) {
		d.roll(dep)
	}
}

func (d *Driver) roll(dep *deployment) {
	newest := dep.newest
	old := 0
	for _, w := range dep.sets {
		if w != newest {
			old += w.replicas
		}
	}
	wanted := min(dep.Replicas, max(0, dep.Replicas+dep.Surge-old))
	// Old pods may go as long as the rest, with the new ones that are ready, are enough. Unready ones go first.
	spare := old + min(wanted, newest.ready()) - (dep.Replicas - dep.Unavailable)
	for _, unready := range []bool{true, false} {
		for _, w := range dep.sets {
			n := min(spare, w.replicas)
			if unready {
				n = min(n, w.replicas-w.ready())
			}
			if w != newest && n > 0 {
				d.resize(w, w.replicas-n)
				spare, old = spare-n, old-n
			}
		}
	}
	if old == 0 {
		d.endRollout(dep)
		return
	}
	if wanted != newest.replicas {
		d.resize(newest, wanted)
	}
	if surging := old + wanted - dep.Replicas; surging != newest.surging {
		newest.surging = surging
		d.touch(newest)
	}
}

// endRollout leaves the newest class alone, with all the replicas.
func (d *Driver) endRollout(dep *deployment) {
	for _, w := range dep.sets {
		if w == dep.newest {
			d.resize(w, dep.Replicas)
		} else if w.replicas > 0 {
			d.resize(w, 0)
		}
	}
	d.touch(dep.newest)
	dep.newest.surging, dep.newest = 0, nil
	d.rolling = slices.DeleteFunc(d.rolling, func(other *deployment) bool { return other == dep })
}

// ready counts the pods that are ready, and wanted.
func (w *workload) ready() (n int) {
	for _, p := range w.pods {
		if p.ready && !p.released() {
			n++
		}
	}
	return min(n, w.replicas)
}

// relatives returns a workload and the others of its Deployment.
func (w *workload) relatives() []*workload {
	if w.deployment != nil {
		return w.deployment.sets
	}
	return []*workload{w}
}
