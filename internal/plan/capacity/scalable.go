package capacity

import (
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
)

// scalables finds the workload that a buffer's scalableRef names. A workload's pods are those that it controls, itself
// or through a built-in workload as a Deployment does, so any kind will do and none needs a permission.
type scalables struct {
	snapshot *cluster.Snapshot
	buffers  []*custom.CapacityBuffer
	// running is worked out when first needed.
	running map[workloadName]*runningPods
}

type workloadName struct{ namespace, kindAndName string }

type runningPods struct {
	count  int
	newest *cluster.Pod
}

func (r *runningPods) add(p *cluster.Pod) {
	if p.Terminating() {
		return
	}
	r.count++
	if r.newest == nil || p.Created.After(r.newest.Created) || p.Created.Equal(r.newest.Created) && p.Key > r.newest.Key {
		r.newest = p
	}
}

// builtinKinds are the workloads whose template a Snapshot has while they have no pods, by "group/Kind".
var builtinKinds = map[string]cluster.Kind{
	"apps/Deployment": cluster.Deployments, "apps/ReplicaSet": cluster.ReplicaSets,
	"apps/StatefulSet": cluster.StatefulSets, "batch/Job": cluster.Jobs,
	"/ReplicationController": cluster.ReplicationControllers, "core/ReplicationController": cluster.ReplicationControllers,
}

// find returns the shape of a workload's newest pod and how many it has or, if it has none, its template.
func (w *scalables) find(namespace string, ref custom.Scalable) (cluster.Template, *cluster.Finding) {
	if w.running == nil {
		w.index()
	}
	var template cluster.Template
	found := true
	if pods := w.running[workloadName{namespace, ref.Kind + "/" + ref.Name}]; pods.count > 0 {
		template = cluster.Template{Class: pods.newest.Class, Replicas: pods.count}
	} else {
		group, _, _ := strings.Cut(ref.APIGroup, "/") // people write apps/v1
		key := cluster.TemplateKey{Kind: builtinKinds[group+"/"+ref.Kind], Key: namespace + "/" + ref.Name}
		template, found = w.snapshot.Templates[key]
	}
	if !found {
		return template, new(cluster.Findingf(ReasonNoTemplate, "%s %s/%s has no pod or template to take the shape from",
			ref.Kind, namespace, ref.Name).WithFix("check its apiGroup, kind and name, or use a podTemplateRef"))
	}
	// A further replica would not have this one's volumes.
	template.Class = new(*template.Class)
	template.Class.Disks = nil
	return template, nil
}

// index counts the pods of the workloads that the buffers name.
func (w *scalables) index() {
	w.running = map[workloadName]*runningPods{}
	for _, b := range w.buffers {
		if ref := b.Spec.Scalable; ref.Name != "" {
			w.running[workloadName{b.Namespace, ref.Kind + "/" + ref.Name}] = &runningPods{}
		}
	}
	counters := map[*cluster.Class][]*runningPods{}
	count := func(pods []*cluster.Pod) {
		for _, p := range pods {
			named, known := counters[p.Class]
			if !known {
				named = w.countersOf(p.Class)
				counters[p.Class] = named
			}
			for _, running := range named {
				running.add(p)
			}
		}
	}
	count(w.snapshot.Pending)
	for _, n := range w.snapshot.Nodes {
		count(n.Pods)
	}
}

func (w *scalables) countersOf(class *cluster.Class) (named []*runningPods) {
	controller := w.snapshot.Workloads.Get(class.Owner).Controller
	for _, name := range []string{class.Owner.Kind + "/" + class.Owner.Name, controller} {
		if running := w.running[workloadName{class.Namespace, name}]; running != nil {
			named = append(named, running)
		}
	}
	return named
}
