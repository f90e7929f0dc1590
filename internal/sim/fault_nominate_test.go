package sim

import (
	"maps"
	"math/rand/v2"
	"net/http"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster/podstatus"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// drawBurst gives one seed in twenty a burst that is large enough to be steered, and room for it.
func drawBurst(s *scenario.Scenario, seed uint64) {
	dice := rand.New(rand.NewPCG(seed, 1701))
	if dice.IntN(20) != 0 {
		return
	}
	at := between(dice, 0, stormTime/2)
	for _, w := range []struct {
		name     string
		cpu      int64
		replicas int
	}{{"many", 400, 60}, {"large", 900, 15}} {
		s.Workloads = append(s.Workloads, newWorkload(w.name, w.cpu, 0))
		s.Events = append(s.Events, scenario.Event{At: at, Workload: w.name, Replicas: &w.replicas})
	}
	for i := range s.Groups {
		s.Groups[i].Max += 24
	}
	s.Scheduler.IgnoresNominations = dice.IntN(4) == 0
}

// servePod takes a path that ends in NAMESPACE/pods/NAME.
func (p *replica) servePod(at string) (o *corev1.Pod, err error) {
	key := path.Base(path.Dir(path.Dir(at))) + "/" + path.Base(at)
	err = p.send(readPod, key, func(bool) (err error) {
		o, err = p.getPod(key)
		return err
	})
	return o, err
}

func (p *replica) serveNomination(r *http.Request, o *corev1.Pod) error {
	switch {
	case path.Base(r.URL.Path) != "status" || r.URL.Query().Get("fieldManager") != podstatus.Nominator:
		p.breaks(1, "%s %s is not a nomination that a later process could tell as ours", r.Method, r.URL)
	case o.ResourceVersion == "":
		p.breaks(6, "%s is nominated without a resource version", o.Name)
	case o.Spec.NodeName != "":
		p.breaks(1, "%s is nominated though it is bound", o.Name)
	}
	return p.send(nominatePod, o.Name+" to "+o.Status.NominatedNodeName, func(bool) error { return p.nominate(o) })
}

func (r *trial) leftNominated() string {
	for _, key := range slices.Sorted(maps.Keys(r.pods)) {
		if p := r.pods[key]; p.steered() {
			return key + " is left nominated to " + p.object.Status.NominatedNodeName
		}
	}
	return ""
}
