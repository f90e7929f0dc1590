package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// Driver changes the demand of a replayed cluster between calls of RunUntil, as sim/backtest reads it from a recording.
type Driver struct {
	*Simulation

	controllers map[cluster.Owner]cluster.Workload
	classes     map[uint64]*workload // by Hash; no job is among them
	owned       map[cluster.Owner][]*workload
	deployments map[cluster.Owner]*deployment
	rolling     []*deployment
	added       int
}

// Drive takes over a Simulation of a replay. Controllers gives the selectors and rollouts of the pods' owners.
func (s *Simulation) Drive(controllers map[cluster.Owner]cluster.Workload) *Driver {
	d := &Driver{
		Simulation: s, controllers: controllers, classes: map[uint64]*workload{},
		owned: map[cluster.Owner][]*workload{}, deployments: map[cluster.Owner]*deployment{},
	}
	s.driver = d
	for _, w := range s.workloads {
		d.index(w)
	}
	return d
}

func (d *Driver) index(w *workload) {
	w.deployment = d.deploymentOf(w.spec.Replayed.Class)
	if w.deployment != nil {
		w.deployment.sets = append(w.deployment.sets, w)
	}
	if c := w.spec.Replayed.Class; !c.Daemon && !c.Mirror {
		d.owned[c.Owner] = append(d.owned[c.Owner], w)
		if w.spec.Kind != scenario.Job {
			d.classes[c.Hash] = w
		}
	}
}

// Scale adds pods of a class or, with a negative count, takes them away. They take so long to be ready, and to end.
func (d *Driver) Scale(c *cluster.Class, by int, startup, shutdown time.Duration) {
	w := d.workloadFor(c, startup, shutdown)
	if dep := w.deployment; dep != nil && dep.newest == w { // its rollout takes longer than it did
		dep.Replicas = max(0, dep.Replicas+by)
		d.unsettle()
		return
	} else if dep != nil && dep.newest != nil {
		d.endRollout(dep)
	}
	d.resize(w, max(0, w.replicas+by))
}

func (d *Driver) workloadFor(c *cluster.Class, startup, shutdown time.Duration) *workload {
	if w := d.classes[c.Hash]; w != nil {
		return w
	}
	return d.add(c, func(spec *scenario.Workload) { spec.Startup, spec.Shutdown = startup, shutdown })
}

// Submit adds a pod that finishes once it has run for so long without a break.
func (d *Driver) Submit(c *cluster.Class, runs time.Duration) {
	d.resize(d.add(c, func(spec *scenario.Workload) { finishAfter(spec, runs) }), 1)
}

func finishAfter(w *scenario.Workload, runs time.Duration) {
	w.Kind, w.Startup, w.Runs = scenario.Job, 0, runs
}

func (d *Driver) add(c *cluster.Class, adjust func(*scenario.Workload)) *workload {
	d.added++
	spec := workloadOf(c, fmt.Sprintf("%s-r%d", cmp.Or(c.Owner.Name, "pod"), d.added))
	adjust(&spec)
	covered := d.coverages() // which is kept whole here, since to match every workload anew would be quadratic
	d.addWorkload(&spec)
	w := d.workloads[len(d.workloads)-1]
	for i := range covered {
		if covers(covered[i].pdb, w) {
			covered[i].workloads, w.pdbs = append(covered[i].workloads, w), append(w.pdbs, i)
		}
	}
	d.coveredAmong++
	d.index(w)
	return w
}

func (d *Driver) resize(w *workload, replicas int) {
	d.scale(w, replicas)
	d.unsettle()
	owner := w.spec.Replayed.Class.Owner
	if owner.Listed == "" {
		return
	}
	controller := d.controllers[owner]
	controller.Replicas = 0
	for _, sibling := range d.owned[owner] {
		controller.Replicas += sibling.replicas
	}
	if o := controllerOf(owner, controller); o != nil {
		d.api.put(o)
	}
}

// Put creates or updates an object of a kind that a scenario may give as a manifest.
func (d *Driver) Put(o runtime.Object) { d.apply(scenario.Object{APIObject: o.(scenario.APIObject)}) }

// Delete removes an object.
func (d *Driver) Delete(kind cluster.Kind, key string) { d.api.delete(kind, key) }

// Sweep forgets the workloads that are over, and their controllers, so that a long replay does not slow down.
func (d *Driver) Sweep() {
	over := func(w *workload) bool {
		return len(w.pods) == 0 && w.spent >= w.replicas && w.spec.Kind != scenario.DaemonSet &&
			(w.deployment == nil || w.deployment.newest != w)
	}
	if !slices.ContainsFunc(d.workloads, over) {
		return
	}
	d.workloads, d.coveredAmong = slices.DeleteFunc(d.workloads, over), -1
	d.stale = slices.DeleteFunc(d.stale, over)
	for key, dep := range d.deployments {
		dep.sets = slices.DeleteFunc(dep.sets, over)
		if len(dep.sets) == 0 {
			delete(d.deployments, key)
		}
	}
	var gone []scenario.APIObject
	for owner, all := range d.owned {
		for _, w := range all {
			if hash := w.spec.Replayed.Class.Hash; over(w) && d.classes[hash] == w {
				delete(d.classes, hash)
			}
		}
		if d.owned[owner] = slices.DeleteFunc(all, over); len(d.owned[owner]) == 0 {
			delete(d.owned, owner)
			if o := controllerOf(owner, cluster.Workload{}); o != nil {
				gone = append(gone, o)
			}
		}
	}
	slices.SortFunc(gone, func(a, b scenario.APIObject) int {
		return cmp.Or(cmp.Compare(scenario.KindOf(a), scenario.KindOf(b)), cmp.Compare(keyOf(a), keyOf(b)))
	})
	for _, o := range gone {
		d.api.delete(scenario.KindOf(o), keyOf(o))
	}
}
