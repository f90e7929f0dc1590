package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

const (
	safeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	// budgetRecovery is how long a budget that we have spent is given to recover before it counts as a blocker.
	budgetRecovery = 2 * time.Minute
	// terminationSlack is how long past its deadline and grace period a pod is waited for.
	terminationSlack = 30 * time.Second
)

// contents is a node's pods, sorted by what a drain would do with them. Mirror, expendable and long-terminating
// pods are in no list: they go down with the node.
type contents struct {
	movable   []*cluster.Pod // hardest to place first
	leaving   []*cluster.Pod
	daemons   []*cluster.Pod
	finishing []*cluster.Pod // to be left to complete
	blockers  []cluster.Finding
	jam       *cluster.Finding // is no blocker: it ends by itself, so the node's timer may run
}

// inspector applies the drain rules.
type inspector struct {
	*board

	budgets map[*cluster.Class][]*cluster.Budget
	// patient is set while drains are under way, when an empty budget is most likely our own doing.
	patient bool
}

func newInspector(b *board) *inspector {
	return &inspector{board: b, budgets: map[*cluster.Class][]*cluster.Budget{}}
}

func (c *census) longTerminating(p *cluster.Pod) bool {
	return p.Terminating() && !c.before(p.Deadline.Add(p.Grace+terminationSlack))
}

func (in *inspector) inspect(pods []*cluster.Pod) contents {
	var c contents
	for _, p := range pods {
		before := len(c.blockers)
		if !in.longTerminating(p) {
			c.blockers = appendFound(c.blockers, in.doNotDisrupt(p))
		}
		switch {
		case p.Mirror || in.expendable(p.Class) || in.longTerminating(p):
		case p.Daemon:
			c.daemons = append(c.daemons, p)
			if in.Snapshot.Access[p.Owner.Listed] == cluster.Known && !p.Terminating() {
				c.blockers = appendFound(c.blockers, in.controllerRule(p))
			}
		case p.SafeToEvict == cluster.EvictOnCompletion:
			c.finishing = append(c.finishing, p)
		case p.Terminating():
			c.leaving = append(c.leaving, p)
			if p.SafeToEvict != cluster.EvictAllowed {
				c.blockers = append(c.blockers, in.protectionRules(p)...)
			}
		default:
			c.movable = append(c.movable, p)
			c.blockers = in.appendBlockers(c.blockers, p)
		}
		for i := before; i < len(c.blockers); i++ {
			f := &c.blockers[i]
			if p.Terminating() {
				f.Message = p.Key + " is terminating, and stays protected until it has ended: " + f.Message
				f.Fix = "wait for the pod, whose grace period ends at " + clock(p.Deadline)
			} else {
				f.Message = p.Key + " cannot move: " + f.Message
			}
		}
	}
	c.blockers = slices.DeleteFunc(c.blockers, func(f cluster.Finding) bool {
		if f.Reason == ReasonBudgetJammed {
			c.jam = new(f)
		}
		return f.Reason == ReasonBudgetJammed
	})
	// A live read lists pods in another order than the cache does, and must lead to the same verdict.
	slices.SortFunc(c.movable, func(a, b *cluster.Pod) int { return cmp.Or(hardestFirst(a, b), cmp.Compare(a.Key, b.Key)) })
	return c
}

// appendBlockers adds every reason why a pod may not be evicted. The order of the rules is cluster-autoscaler's.
func (in *inspector) appendBlockers(all []cluster.Finding, p *cluster.Pod) []cluster.Finding {
	all = appendFound(all, in.controllerRule(p))
	if p.SafeToEvict != cluster.EvictAllowed {
		all = append(all, in.protectionRules(p)...)
	}
	return appendFound(appendFound(all, in.budgetRule(p)), in.Unmodelled(p))
}

// doNotDisrupt is Karpenter's rule. No other annotation waives it, and it covers every kind of pod.
func (c *census) doNotDisrupt(p *cluster.Pod) *cluster.Finding {
	until, protected := p.Undisruptable(c.Now)
	if !protected {
		return nil
	}
	f := fixed(finding(ReasonDoNotDisrupt, "it is annotated %s", cluster.DoNotDisruptAnnotation), "remove the annotation from the pod")
	if !until.IsZero() && c.before(until) {
		f.Message += " until " + clock(until)
	}
	return &f
}

func appendFound(all []cluster.Finding, f *cluster.Finding) []cluster.Finding {
	if f == nil {
		return all
	}
	return append(all, *f)
}

func unreadable(kind cluster.Kind) *cluster.Finding {
	return new(fixed(finding(ReasonUnreadable, "%s cannot be read", kind), "grant list and watch on %s", kind))
}

func (in *inspector) controllerRule(p *cluster.Pod) *cluster.Finding {
	o, kind := &in.Options.Shrink, p.Owner.Listed
	if !o.SkipCustomControllers || kind == "" {
		return nil
	}
	workload, found := in.Snapshot.Workloads[p.Owner]
	switch access := in.Snapshot.Access[kind]; {
	case access.Blind():
		return unreadable(kind)
	case !found && access == cluster.Known:
		return new(fixed(finding(ReasonControllerNotFound, "its %s does not exist, so nothing would replace it", p.Owner), "delete the pod, or restore its controller"))
	case found && workload.Replicas < o.MinReplicas && (kind == cluster.ReplicaSets || kind == cluster.ReplicationControllers):
		return new(fixed(finding(ReasonMinReplicas, "its %s has %s, fewer than %d", p.Owner, count(workload.Replicas, "replica"), o.MinReplicas),
			"add replicas, or lower --min-replica-count"))
	}
	return nil
}

// protectionRules are the rules that safe-to-evict: "true" waives.
func (in *inspector) protectionRules(p *cluster.Pod) (all []cluster.Finding) {
	o := &in.Options.Shrink
	system := o.SkipSystemPods && p.Namespace == "kube-system" && len(in.budgetsOf(p)) == 0
	if p.Owner.Kind == "" { // its fix waives the others too
		return append(all, fixed(finding(ReasonNotReplicated, "it has no controller, so nothing would replace it"),
			"kubectl -n %s annotate pod %s %s=true", p.Namespace, p.Name(), safeToEvict))
	}
	if !p.Owner.Replicated() && o.SkipCustomControllers {
		all = append(all, fixed(finding(ReasonNotReplicated, "its controller, %s, is not a built-in one", p.Owner),
			"annotate its pods with %s=true, or set --skip-nodes-with-custom-controller-pods=false", safeToEvict))
	}
	if p.SafeToEvict == cluster.EvictForbidden {
		all = append(all, fixed(finding(ReasonNotSafeToEvict, "it is annotated %s=false", safeToEvict), "remove the annotation from the pods of %s", p.Owner))
	}
	if system && (p.Created.IsZero() || in.before(p.Created.Add(o.SystemPodTimeout))) {
		all = append(all, fixed(finding(ReasonSystemPod, "it is in kube-system, has no PodDisruptionBudget and is under %s old", span(o.SystemPodTimeout)),
			"give %s a PodDisruptionBudget, or set --skip-nodes-with-system-pods=false", p.Owner))
	}
	if !system && o.SkipLocalStorage && len(p.LocalVolumes) > 0 {
		all = append(all, fixed(finding(ReasonLocalStorage, "it keeps data on the node, in the emptyDir or hostPath volume %s", some(p.LocalVolumes, ", ")),
			"if the data can be lost, annotate the pods of %s with %s-local-volumes=%s", p.Owner, safeToEvict, strings.Join(p.LocalVolumes, ",")))
	}
	return all
}

func (in *inspector) budgetsOf(p *cluster.Pod) []*cluster.Budget {
	budgets, ok := in.budgets[p.Class]
	if !ok {
		budgets = in.Snapshot.BudgetsOf(p.Class)
		in.budgets[p.Class] = budgets
	}
	return budgets
}

// budgetRule answers as the Eviction API would. A budget that allows one eviction allows any number in turn, since
// each pod has a place to become healthy again: it sets the pace of a drain and does not block it.
func (in *inspector) budgetRule(p *cluster.Pod) *cluster.Finding {
	switch access := in.Snapshot.Access[cluster.Budgets]; {
	case in.Snapshot.NoEviction.Reason != "":
		return new(in.Snapshot.NoEviction)
	case access.Blind():
		return unreadable(cluster.Budgets)
	case access == cluster.Unserved:
		return new(fixed(finding(ReasonUnreadable, "the server has no policy/v1, so no pod is evicted"), "upgrade Kubernetes"))
	}
	budgets := in.budgetsOf(p)
	if len(budgets) == 0 || p.Phase == corev1.PodPending {
		return nil
	}
	if len(budgets) > 1 {
		budgets = slices.SortedFunc(slices.Values(budgets), func(a, b *cluster.Budget) int { return cmp.Compare(a.Key, b.Key) })
		return new(fixed(finding(ReasonBlockedByBudget, "PodDisruptionBudgets %s and %s both cover it, and the Eviction API refuses such a pod", budgets[0].Key, budgets[1].Key),
			"narrow the selector of one of them"))
	}
	b := budgets[0]
	if b.Allowed > 0 || !p.Ready && (b.EvictsUnready || (b.Desired > 0 && b.Healthy >= b.Desired)) {
		return nil
	}
	spent, ours := in.Memory.spent[b.Key]
	switch jam := in.Memory.Jammed(b, in.before); {
	case jam != nil:
		return jam
	case in.patient, ours && in.before(spent.Add(budgetRecovery)):
		return nil
	case in.Memory.charged(b, in.before):
		return new(finding(ReasonBudgetJammed, "PodDisruptionBudget %s is charged for an eviction that has yet to take effect", b.Key))
	}
	return new(fixed(finding(ReasonBlockedByBudget, "PodDisruptionBudget %s allows 0 disruptions (%d healthy, %d required)", b.Key, b.Healthy, b.Desired),
		"add a healthy replica, or loosen PodDisruptionBudget %s", b.Key))
}
