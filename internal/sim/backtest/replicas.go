package backtest

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/sim"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// familyOf names the workload that a class serves, which is one for all ReplicaSets of a Deployment. It is empty for
// pods that are no replicas.
func familyOf(c *cluster.Class) string {
	if c.Finite || c.Daemon || c.Mirror || c.Owner.Kind == "" {
		return ""
	}
	owner := c.Owner
	owner.Name = strings.TrimSuffix(owner.Name, "-"+c.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	return owner.String()
}

// replicas counts, for each family, the pods that have a node and are not ending.
type replicas map[string]int

func (r replicas) add(family string, n int) {
	if r[family] += n; r[family] == 0 {
		delete(r, family)
	}
}

func (r replicas) isLone(family string) bool { return family != "" && r[family] == 1 }

// loneCounter counts the evictions in a simulation that take a workload's only replica.
type loneCounter struct {
	replicas replicas
	running  map[podName]string // the family of each pod that is counted
	lone     int
}

type podName struct{ namespace, name string }

func (l *loneCounter) observe(f sim.Fact) {
	if f.Pod == "" {
		return
	}
	name := podName{f.Workload.Namespace, f.Pod}
	family, running := l.running[name]
	switch f.Kind {
	case sim.PodBound:
		if w := f.Workload; w.Replayed != nil {
			family = familyOf(w.Class())
		} else if !w.Placeholder && (w.Kind == scenario.Deployment || w.Kind == scenario.StatefulSet) {
			family = w.Name
		}
		l.running[name] = family
		l.replicas.add(family, 1)
	case sim.PodDrained, sim.PodMoved:
		if l.replicas.isLone(family) {
			l.lone++
		}
	case sim.PodEnding, sim.PodGone:
		if running {
			delete(l.running, name)
			l.replicas.add(family, -1)
		}
	default:
	}
}
