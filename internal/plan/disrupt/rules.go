package disrupt

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/gang"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/replacefirst"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

const safeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"

// Contents is a node's pods, sorted by what a drain would do with them. Mirror, expendable and long-terminating
// pods are in no list: they go down with the node.
type Contents struct {
	Movable   []*cluster.Pod // hardest to place first
	Leaving   []*cluster.Pod
	released  []*cluster.Pod // to be evicted; their replacements exist already
	daemons   []*cluster.Pod
	finishing []*cluster.Pod // to be left to complete
	blockers  []cluster.Finding
	jam       *cluster.Finding // is no blocker: it ends by itself, so the node's timer may run
}

// Rules applies the drain rules.
type Rules struct {
	State        *state.Cluster
	Sim          *place.Simulation
	ReplaceFirst replacefirst.Rule

	classes map[*cluster.Class]classRules
	// patient is set while drains are under way, when an empty PDB is most likely our own doing.
	patient bool
	// recovering is the cache of isRecovering. It is nil until needed.
	recovering sets.Set[string]
}

// NewRules returns the rules for one plan.
func NewRules(sim *place.Simulation) *Rules {
	return &Rules{State: sim.State, Sim: sim, ReplaceFirst: replacefirst.Rule{State: sim.State},
		classes: map[*cluster.Class]classRules{}}
}

// classRules is what holds for all pods of a class.
type classRules struct {
	pdbs       []*cluster.PDB
	controller *cluster.Finding // of controllerRule
}

func (r *Rules) of(p *cluster.Pod) classRules {
	known, ok := r.classes[p.Class]
	if !ok {
		known = classRules{r.State.Snapshot.PDBsOf(p.Class), r.controllerRule(p)}
		r.classes[p.Class] = known
	}
	return known
}

// Inspect sorts a node's pods into those that must move, those that end with it, and those that keep it.
func (r *Rules) Inspect(pods []*cluster.Pod) Contents {
	var c Contents
	for _, p := range pods {
		before := len(c.blockers)
		if !r.State.LongTerminating(p) {
			c.blockers = plan.AppendFound(c.blockers, doNotDisrupt(r.State, p))
		}
		switch {
		case p.Mirror || r.State.Expendable(p.Class) || r.State.LongTerminating(p):
		case p.Daemon:
			c.daemons = append(c.daemons, p)
			if r.State.Snapshot.Access[p.Owner.Listed] == cluster.Known && !p.Terminating() {
				c.blockers = plan.AppendFound(c.blockers, r.of(p).controller)
			}
		case p.SafeToEvict == cluster.EvictOnCompletion:
			c.finishing = append(c.finishing, p)
		case p.Terminating():
			c.Leaving = append(c.Leaving, p)
			c.blockers = append(c.blockers, r.protectionRules(p)...)
		case p.Released:
			c.released = append(c.released, p)
			c.blockers = append(c.blockers, r.protectionRules(p)...)
		default:
			if c.Movable == nil {
				c.Movable = make([]*cluster.Pod, 0, len(pods))
			}
			c.Movable = append(c.Movable, p)
			c.blockers = r.appendBlockers(c.blockers, p)
		}
		for i := before; i < len(c.blockers); i++ {
			f := &c.blockers[i]
			*f = f.AboutPod(p)
			if p.Terminating() {
				f.Message = p.Key + " is terminating, and stays protected until it has ended: " + f.Message
				*f = f.WithFix("wait for the pod, whose grace period ends at %s", text.Clock(p.Deadline))
			} else {
				f.Message = p.Key + " cannot move: " + f.Message
			}
		}
	}
	c.blockers = slices.DeleteFunc(c.blockers, func(f cluster.Finding) bool {
		if f.Reason == plan.ReasonPDBJammed {
			c.jam = new(f)
		}
		return f.Reason == plan.ReasonPDBJammed
	})
	c.Movable = slices.Clip(c.Movable)
	// A live read lists pods in another order than the cache does, and must lead to the same verdict.
	slices.SortFunc(c.Movable, func(a, b *cluster.Pod) int { return strings.Compare(a.Key, b.Key) })
	slices.SortStableFunc(c.Movable, plan.HardestFirst)
	return c
}

// appendBlockers adds every reason why a pod may not be evicted. The order of the rules is cluster-autoscaler's.
func (r *Rules) appendBlockers(all []cluster.Finding, p *cluster.Pod) []cluster.Finding {
	all = plan.AppendFound(all, r.of(p).controller)
	all = append(all, r.protectionRules(p)...)
	all = plan.AppendFound(all, gang.Keeps(r.State.Snapshot, p))
	all = plan.AppendFound(all, r.ReplaceFirst.Keeps(p))
	return plan.AppendFound(plan.AppendFound(all, r.PDBRule(p)), r.Sim.Unmodelled(p))
}

// doNotDisrupt is Karpenter's rule. No other annotation waives it, and it covers every kind of pod.
func doNotDisrupt(c *state.Cluster, p *cluster.Pod) *cluster.Finding {
	until, protected := p.Undisruptable(c.Now)
	if !protected {
		return nil
	}
	f := cluster.Findingf(plan.ReasonDoNotDisrupt, "it is annotated %s", cluster.DoNotDisruptAnnotation).
		WithFix("if it may be interrupted, remove the annotation from %s", podsOf(c, p))
	if !until.IsZero() && c.Before(until) {
		f.Message += " until " + text.Clock(until)
	}
	return &f
}

func (r *Rules) controllerRule(p *cluster.Pod) *cluster.Finding {
	o, kind := &r.State.Options.ScaleDown, p.Owner.Listed
	if !o.SkipCustomControllers || kind == "" {
		return nil
	}
	workload, found := r.State.Snapshot.Workloads.Lookup(p.Owner)
	switch access := r.State.Snapshot.Access[kind]; {
	case access.Blind():
		return plan.Unreadable(kind)
	case !found && access == cluster.Known:
		return new(cluster.Findingf(plan.ReasonControllerNotFound, "its %s does not exist, so nothing would replace it",
			p.Owner).WithFix("restore its controller or, if it is not needed, delete the pod"))
	case found && workload.Replicas < o.MinReplicas &&
		(kind == cluster.ReplicaSets || kind == cluster.ReplicationControllers):
		return new(cluster.Findingf(plan.ReasonMinReplicas, "its %s has %s, fewer than %d",
			p.Owner, text.Count(workload.Replicas, "replica"), o.MinReplicas).
			WithFix("scale %s to %d replicas, or lower --min-replica-count",
				plan.Editable(r.State.Snapshot, p), o.MinReplicas))
	}
	return nil
}

// protectionRules words a pod's state.Protection.
func (r *Rules) protectionRules(p *cluster.Pod) (all []cluster.Finding) {
	o := &r.State.Options.ScaleDown
	protection := r.State.ProtectionOf(p)
	if protection.NoController { // its fix waives the others too
		return append(all, cluster.Findingf(plan.ReasonNotReplicated, "it has no controller, so nothing would replace it").
			WithFix("if the pod can be lost").
			WithCommand("kubectl -n %s annotate pod %s %s=true", p.Namespace, p.Name(), safeToEvict))
	}
	if protection.CustomController {
		all = append(all, cluster.Findingf(plan.ReasonNotReplicated, "its controller, %s, is not a built-in one", p.Owner).
			WithFix("if that replaces evicted pods, annotate %s with %s=true, "+
				"or set --skip-nodes-with-custom-controller-pods=false", podsOf(r.State, p), safeToEvict))
	}
	if protection.NotSafeToEvict {
		all = append(all, cluster.Findingf(plan.ReasonNotSafeToEvict, "it is annotated %s=false", safeToEvict).
			WithFix("if it may be interrupted, remove the annotation from %s", podsOf(r.State, p)))
	}
	if protection.System && (p.Created.IsZero() || r.State.Before(p.Created.Add(o.SystemPodTimeout))) {
		all = append(all, cluster.Findingf(plan.ReasonSystemPod,
			"it is in kube-system, has no PodDisruptionBudget and is under %s old", text.Duration(o.SystemPodTimeout)).
			WithFix("give %s a PodDisruptionBudget, or set --skip-nodes-with-system-pods=false",
				plan.Editable(r.State.Snapshot, p)))
	}
	if protection.LocalStorage {
		all = append(all, cluster.Findingf(plan.ReasonLocalStorage,
			"it keeps data on the node, in the emptyDir or hostPath volume %s", text.Some(p.LocalVolumes, ", ")).
			WithFix("if the data can be lost, annotate %s with %s-local-volumes=%s",
				podsOf(r.State, p), safeToEvict, strings.Join(p.LocalVolumes, ",")))
	}
	return all
}

// podsOf says where to change a pod's annotations, so that the next pod has the change too.
func podsOf(c *state.Cluster, p *cluster.Pod) string {
	o := plan.Editable(c.Snapshot, p)
	return text.Either(o.Kind == "Pod", "", "the pods of ") + o.String()
}

// PDBsOf returns the PDBs that cover a pod.
func (r *Rules) PDBsOf(p *cluster.Pod) []*cluster.PDB { return r.of(p).pdbs }

// PDBRule answers as the Eviction API would. A PDB that allows one eviction allows any number in turn, since
// each pod has a place to become healthy again: it sets the pace of a drain and does not block it.
func (r *Rules) PDBRule(p *cluster.Pod) *cluster.Finding {
	switch access := r.State.Snapshot.Access[cluster.PDBs]; {
	case r.State.Snapshot.NoEviction.Reason != "":
		return new(r.State.Snapshot.NoEviction)
	case access.Blind():
		return plan.Unreadable(cluster.PDBs)
	case access == cluster.Unserved:
		return new(cluster.Findingf(plan.ReasonUnreadable, "the server has no policy/v1, so no pod is evicted").
			WithFix("upgrade Kubernetes"))
	}
	pdbs := r.PDBsOf(p)
	if len(pdbs) == 0 || p.Phase == corev1.PodPending {
		return nil
	}
	if len(pdbs) > 1 {
		pdbs = slices.SortedFunc(slices.Values(pdbs), func(a, b *cluster.PDB) int { return cmp.Compare(a.Key, b.Key) })
		return new(cluster.Findingf(plan.ReasonBlockedByPDB,
			"PodDisruptionBudgets %s and %s both cover it, and the Eviction API refuses such a pod", pdbs[0].Key, pdbs[1].Key).
			WithFix("narrow the selector of one of them"))
	}
	b := pdbs[0]
	if b.Allowed > 0 || !p.Ready && (b.EvictsUnready || (b.Desired > 0 && b.Healthy >= b.Desired)) {
		return nil
	}
	if b.Healthy >= b.Desired && replacefirst.Surge(r.State, p) > 0 { // its replacement will make one to spare
		return nil
	}
	spent, ours := r.State.Memory.LastEviction[b.Key]
	switch jam := r.State.Memory.Jammed(b, r.State.Before); {
	case jam != nil:
		return jam
	case r.patient, ours && (r.State.Before(spent.Add(state.PDBRecovery)) || r.isRecovering(b)):
		return nil
	case r.State.Memory.Charged(b, r.State.Before):
		return new(cluster.Findingf(plan.ReasonPDBJammed,
			"PodDisruptionBudget %s is charged for an eviction that has yet to take effect", b.Key))
	}
	return new(cluster.Findingf(plan.ReasonBlockedByPDB,
		"PodDisruptionBudget %s allows 0 disruptions (%d healthy, %d required)", b.Key, b.Healthy, b.Desired).
		WithFix("%s", plan.PDBFix(b)))
}

func (r *Rules) isRecovering(b *cluster.PDB) bool {
	if r.recovering == nil {
		r.recovering = state.RecoveringPDBs(r.State.Snapshot, r.State.Before)
	}
	return r.recovering.Has(b.Key)
}
