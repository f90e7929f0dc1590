package machines

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/machines/diagnose"
)

// A group whose replicas something else keeps setting is not resized. Each resize would be undone, and an undone
// scale-up deletes machines of the controller's choice, whatever runs on them.

const (
	managedByAnnotation = ClusterAPIGroup + "/replicas-managed-by"
	toHostsAnnotation   = "metal3.io/autoscale-to-hosts"
	topologyManager     = "capi-topology"
)

// gitOpsManagers are the field managers of tools that apply their manifests again and again.
var gitOpsManagers = []string{
	"kustomize-controller", "argocd-controller", "argocd-application-controller", "configsync.gke.io",
}

// fieldsEntry is the part of a managedFields entry that is read.
type fieldsEntry struct {
	Manager, Operation string
	FieldsV1           struct {
		Spec struct {
			Replicas *struct{} `json:"f:replicas"`
		} `json:"f:spec"`
	}
}

// replicasManagers lists who set spec.replicas to its present value.
func replicasManagers(meta *metadata) (managers []string) {
	for _, e := range meta.ManagedFields {
		if e.FieldsV1.Spec.Replicas != nil {
			managers = append(managers, e.Manager)
		}
	}
	return managers
}

// declaredWriter finds a writer of replicas that the object itself shows. To own the field is not enough: so does
// whoever created the object, or scaled it once.
func declaredWriter(k key, meta *metadata) *cluster.Finding {
	by, ok := meta.Annotations[managedByAnnotation]
	// A pool's provider ignores replicas whoever is named. Elsewhere the annotation may well mean this autoscaler.
	namesUs := k.kind != kindPool && diagnose.Mentions(by, "clusterautoscaler", "bellows")
	if ok && by != "false" && !namesUs {
		return remediable(ReasonReplicasManagedElsewhere,
			remedy{"turn that autoscaler off, then", k.kubectl("annotate") + " " + managedByAnnotation + "-"},
			"the replicas of %s are set by %.80q, says its annotation %s", k, by, managedByAnnotation)
	}
	if _, ok := meta.Annotations[toHostsAnnotation]; ok {
		return remediable(ReasonReplicasManagedElsewhere, remedy{
			command: k.kubectl("annotate") + " " + toHostsAnnotation + "-",
		},
			"the replicas of %s follow the number of BareMetalHosts, because of its annotation %s", k, toHostsAnnotation)
	}
	for _, e := range meta.ManagedFields {
		switch {
		case e.FieldsV1.Spec.Replicas == nil, e.Operation != "Apply":
		case e.Manager == topologyManager:
			return finding(ReasonReplicasManagedElsewhere,
				"remove replicas from its entry in the Cluster's spec.topology.workers",
				"the replicas of %s are set by its Cluster's topology (%s), which would undo any resize", k, e.Manager)
		case e.Manager == "kustomize-controller" && fluxLeavesAlone(meta):
		case slices.Contains(gitOpsManagers, e.Manager):
			return finding(ReasonReplicasManagedElsewhere,
				"remove spec.replicas from its manifest or, "+
					"if that tool is set to ignore the field, resize the group once by hand",
				"the replicas of %s are applied by %s, which would undo any resize", k, e.Manager)
		}
	}
	return nil
}

func fluxLeavesAlone(meta *metadata) bool {
	const prefix = "kustomize.toolkit.fluxcd.io/"
	return diagnose.Mentions(meta.Annotations[prefix+"ssa"], "ifnotpresent", "ignore") ||
		meta.Annotations[prefix+"reconcile"] == "disabled"
}

// undoMemory is how long after a resize a return to the old size counts as undoing it, and how long a group is then
// left alone. After that one more resize shows whether the writer is still there.
const undoMemory = time.Hour

// history is what has become of our writes to a group's replicas, which reveals the writers that no object declares.
type history struct {
	uid        types.UID
	theirs     int       // the last value that another wrote
	last       int       // the last value seen or written
	generation int64     // at which that was
	wrote      time.Time // our last write

	undone   int      // how many times in a row another has put theirs back
	by       []string // who did it last, if known
	resumeAt time.Time
}

// expect records a write before it is sent, since the watch may show it before the reply comes. It returns the function
// that takes the record back.
func (p *Provider) expect(r reading, replicas int) (retract func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	h := p.histories[r.group.key]
	if h == nil || h.uid != r.group.uid {
		h = &history{uid: r.group.uid, theirs: r.group.target(), last: r.group.target()}
		p.histories[r.group.key] = h
	}
	h.observe(r.group.scalable, time.Now())
	before := *h
	h.last = replicas
	h.generation = r.group.generation + 1
	h.wrote = time.Now()
	return func() {
		p.change(func() bool {
			*h = before
			return true
		})
	}
}

// observe takes in a group as it is now. One return to the old size may be a person's, so it takes two in a row, unless
// a GitOps tool did it.
func (h *history) observe(s *scalable, now time.Time) {
	if s.generation <= h.generation || s.target() == h.last {
		return
	}
	h.undone++
	if s.target() != h.theirs || now.Sub(h.wrote) > undoMemory {
		h.undone = 0
	}
	h.theirs = s.target()
	h.last = s.target()
	h.generation = s.generation
	h.by = s.managers
	h.resumeAt = time.Time{}
	byGitOps := slices.ContainsFunc(h.by, func(m string) bool { return slices.Contains(gitOpsManagers, m) })
	if h.undone > 1 || h.undone == 1 && byGitOps {
		h.resumeAt = now.Add(undoMemory)
	}
}

// undoer says who has been undoing a group's resizes, if it is too soon to try again. The caller holds p.mu.
func (p *Provider) undoer(g *group) *cluster.Finding {
	h := p.histories[g.key]
	if h == nil || h.uid != g.uid {
		return nil
	}
	h.observe(g.scalable, time.Now())
	if !slices.Equal(h.by, g.managers) || !p.before(h.resumeAt) {
		return nil
	}
	return finding(ReasonReplicasManagedElsewhere,
		"remove spec.replicas from what it applies; the group is tried again an hour later",
		"%s keeps setting the replicas of %s back to %d",
		cmp.Or(strings.Join(h.by, " or "), "another writer"), g.key, h.theirs)
}
