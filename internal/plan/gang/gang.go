// Package gang is the rules for the pods of a PodGroup, which their scheduler binds only together. [Demands] asks for
// room for each gang's minimum or for none, and [Keeps] protects the pods of one that runs.
//
// cluster-autoscaler's role may not read PodGroups, and a dump may lack them. The pods still name theirs, so such a
// gang is taken to need all its pods until the scheduler has bound one.
package gang

import (
	"slices"
	"strings"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

const (
	// ReasonGang is why nodes are added for a gang.
	ReasonGang cluster.Reason = "Gang"
	// ReasonScheduledTogether keeps a gang's pod where it runs. It is also the verdict on a gang that is not modelled.
	ReasonScheduledTogether cluster.Reason = "GangScheduled"
	// ReasonIncomplete is the verdict on a gang that lacks pods, or its PodGroup.
	ReasonIncomplete cluster.Reason = "GangIncomplete"
)

// creationTime is how long after its newest pod a gang of unknown size is taken to have all its pods.
const creationTime = 5 * time.Second

// Gang is the pods of one PodGroup.
type Gang struct {
	Key     string // "namespace/name"
	Pending []*cluster.Pod

	group
	bound int
}

// group is what is known of a PodGroup.
type group struct {
	custom.GangPolicy

	kind    cluster.Kind
	missing bool // it does not exist
	unread  bool // it may exist
}

// groupOf reports whether the pods of a class are in a gang, or may be.
func groupOf(s *cluster.Snapshot, c *cluster.Class) (g group, isGang bool) {
	if c.Gang == "" || c.Daemon || c.Mirror {
		return g, false
	}
	g.kind = cluster.Kind(c.GangKind)
	if o, found := s.Custom[c.GangKind][keyOf(c)].(custom.Gang); found {
		g.GangPolicy = o.Policy()
		return g, g.Min > 0 || g.Constrained
	}
	switch access := s.Access[g.kind]; {
	case c.GangKind == custom.VolcanoPodGroups && strings.HasPrefix(c.Gang, "podgroup-"):
		return g, false // Volcano has made it for an ordinary workload
	case access == cluster.Unserved && c.GangKind != custom.PodGroups:
		return g, false // without the CRD, no scheduler heeds the name
	case access == cluster.Known:
		g.missing = true
	default:
		g.unread = true
	}
	return g, true
}

func keyOf(c *cluster.Class) string { return c.Namespace + "/" + c.Gang }

// Waiting returns the gangs that have pending pods, in the order of the scheduler's queue.
func Waiting(s *cluster.Snapshot) (all []*Gang) {
	byKey := map[string]*Gang{}
	for _, p := range s.Pending {
		of, isGang := groupOf(s, p.Class)
		if !isGang || p.Terminating() {
			continue
		}
		key := keyOf(p.Class)
		if byKey[key] == nil {
			byKey[key] = &Gang{Key: key, group: of}
			all = append(all, byKey[key])
		}
		byKey[key].Pending = append(byKey[key].Pending, p)
	}
	if len(all) == 0 {
		return nil
	}
	for _, n := range s.Nodes {
		for _, p := range n.Pods {
			if p.Gang == "" || p.Terminating() {
				continue
			}
			if g := byKey[keyOf(p.Class)]; g != nil {
				g.bound++
			}
		}
	}
	return all
}

// Needs is how many of the pending pods must find a node at once. It is zero once the gang has its minimum.
func (g *Gang) Needs() int {
	if (g.unread || g.missing) && g.bound == 0 {
		return len(g.Pending)
	}
	return max(0, g.Min-g.Succeeded-g.bound)
}

// Demands has an all-or-nothing Demand for each gang that waits to start. The further pods of one that has its minimum
// are ordinary pending pods. So that no room is sought twice, it must follow the demands that cover pods.
func Demands(in *state.Input) (all []plan.Demand) {
	gangs := Waiting(in.Snapshot)
	if len(gangs) == 0 {
		return nil
	}
	covered := map[*cluster.Pod]bool{}
	for _, d := range in.Demands {
		for _, p := range d.Covers {
			covered[p] = true
		}
	}
	for _, g := range gangs {
		pods := slices.DeleteFunc(slices.Clone(g.Pending), func(p *cluster.Pod) bool { return covered[p] })
		needs := g.Needs() - (len(g.Pending) - len(pods))
		if needs <= 0 || len(pods) == 0 {
			continue
		}
		d := plan.Demand{
			Cause: ReasonGang, Subject: cluster.Subject{Kind: plan.SubjectGang, Name: g.Key},
			Pods: pods, Min: needs, Idle: g.cannotStart(),
		}
		if g.unread {
			d.Assumed = g.assumption(in.Snapshot)
			g.awaitCreation(in, &d)
		}
		all = append(all, d)
	}
	return all
}

// cannotStart says why nodes would not help a gang, or is nil.
func (g *Gang) cannotStart() *cluster.Finding {
	switch lacks := g.Needs() - len(g.Pending); {
	case g.missing:
		return new(cluster.Findingf(ReasonIncomplete, "its pods name a PodGroup that is not among the %s", g.kind).
			WithFix("create the PodGroup"))
	case lacks > 0:
		return new(cluster.Findingf(ReasonIncomplete, "it needs %s at once, and has only %d",
			text.Count(g.Min, "pod"), g.Min-lacks).
			WithFix("see why its controller creates no more pods, or lower the PodGroup's minimum"))
	case g.Constrained:
		return new(cluster.Findingf(ReasonScheduledTogether,
			"it has a topology constraint or a parent group, which Bellows does not model"))
	}
	return nil
}

// assumption says why a gang is taken to need all its pods.
func (g *Gang) assumption(s *cluster.Snapshot) *cluster.Finding {
	f := cluster.Finding{Message: "its minimum is taken to be all its pods, since " + string(g.kind)}
	switch s.Access[g.kind] {
	case cluster.Forbidden:
		f.Message += " may not be read"
		f.Fix = "grant list and watch on " + string(g.kind)
	case cluster.Loading:
		f.Message += " have not been listed yet"
	case cluster.Unserved:
		f.Message += " are not served in a version that Bellows reads"
	default:
		f.Message += " are not in the dump"
		f.Fix = "add the output of kubectl get " + string(g.kind) + " -A -o yaml"
	}
	return &f
}

// awaitCreation holds back a gang of unknown size while its controller may still be creating its pods.
func (g *Gang) awaitCreation(in *state.Input, d *plan.Demand) {
	newest := slices.MaxFunc(g.Pending, func(a, b *cluster.Pod) int { return a.Created.Compare(b.Created) })
	complete := newest.Created.Add(creationTime)
	if !in.Eventually && in.Now.Before(complete) {
		d.Changes = complete
		d.Idle = new(cluster.Findingf(ReasonIncomplete, "more of its pods may be created until %s", text.Clock(complete)))
	}
}

// Keeps says why a running pod may not be evicted, or is nil. The rest of its gang would fail or idle without it.
func Keeps(s *cluster.Snapshot, p *cluster.Pod) *cluster.Finding {
	g, isGang := groupOf(s, p.Class)
	if !isGang || p.Node == "" {
		return nil
	}
	f := cluster.Findingf(ReasonScheduledTogether, "it runs with the rest of PodGroup %s, which is never evicted in part",
		keyOf(p.Class)).WithFix("wait for the gang to end")
	if g.unread && s.Access[g.kind] == cluster.Forbidden {
		f.Fix += "; if its minimum is one, grant list and watch on " + string(g.kind)
	}
	return &f
}
