package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// WellUsed is the utilization above which a node is simply needed, so that there is nothing to fix.
const WellUsed = 0.85

// Editable is the object that a person edits to change a pod: a ReplicaSet's Deployment, a Job's CronJob, an operator's
// resource, or else the pod's controller or the pod itself.
func Editable(s *cluster.Snapshot, p *cluster.Pod) cluster.Owner {
	o := p.Owner
	if o.Kind == "" || p.Mirror {
		return cluster.Owner{Kind: "Pod", Namespace: p.Namespace, Name: p.Name()}
	}
	w, listed := s.Workloads.Lookup(o)
	if kind, name, controlled := strings.Cut(w.Controller, "/"); controlled {
		return cluster.Owner{Kind: kind, Namespace: o.Namespace, Name: name}
	}
	// Many dumps have no ReplicaSets. A Deployment names its own after itself and the hash of its template.
	name, hashed := strings.CutSuffix(o.Name, "-"+p.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	if hashed && !listed && o.Listed == cluster.ReplicaSets {
		return cluster.Owner{Kind: "Deployment", Namespace: o.Namespace, Name: name}
	}
	return o
}

// PDBFix is the fix for a PDB that allows no disruption. A new replica raises what maxUnavailable or a percentage asks for.
func PDBFix(b *cluster.PDB) string {
	if b.Healthy < b.Desired {
		return fmt.Sprintf("get its pods healthy, or loosen PodDisruptionBudget %s", b.Key)
	}
	return fmt.Sprintf("add a healthy replica if minAvailable is a count, or loosen PodDisruptionBudget %s", b.Key)
}

// Completed returns the verdict with further causes in Also, and with a first fix that promises no more than it does.
// That fix says which others it needs. It is withdrawn if the node would stay after all of them, because it is needed.
func (v NodeVerdict) Completed(further []FurtherCause) NodeVerdict {
	if v.Complete {
		return v
	}
	v.Complete, v.Also = true, slices.Clone(v.Also)
	for _, c := range further {
		v.Also = append(v.Also, c.Finding)
	}
	if v.Remove || v.Fix == "" || v.Reason == ReasonNotReady || v.Severity == cluster.SeverityFault {
		return v // a repair is worth making by itself
	}
	if v.needed() {
		v.Finding = v.WithFix("")
		for i, f := range v.Also {
			if f.Reason == ReasonBusy || f.Reason == ReasonNoPlace {
				v.Also[i] = f.WithFix("")
			}
		}
		return v
	}
	others := v.OtherFixes()
	if len(others) == 0 {
		return v
	}
	var reasons []string
	for _, f := range others {
		if !slices.Contains(reasons, string(f.Reason)) {
			reasons = append(reasons, string(f.Reason))
		}
	}
	words, command := v.SplitFix()
	v.Finding = v.WithFix("together with %d more %s (%s), %s",
		len(others), text.Either(len(others) == 1, "fix", "fixes"), strings.Join(reasons, ", "), cmp.Or(words, "run"))
	if command != "" {
		v.Finding = v.WithCommand("%s", command)
	}
	return v
}

// needed reports whether a node is busy, and either full or the only place for some pod.
func (v NodeVerdict) needed() bool {
	all := append([]cluster.Finding{v.Finding}, v.Also...)
	busy := slices.IndexFunc(all, func(f cluster.Finding) bool { return f.Reason == ReasonBusy })
	cramped := slices.ContainsFunc(all, func(f cluster.Finding) bool { return f.Reason == ReasonNoPlace })
	return busy >= 0 && (all[busy].Fix == "" || cramped)
}

// OtherFixes returns the first cause in Also for each fix that the verdict's own does not cover.
func (v NodeVerdict) OtherFixes() (others []cluster.Finding) {
	for _, f := range v.Also {
		same := func(o cluster.Finding) bool { return o.Fix == f.Fix }
		if !strings.HasSuffix(v.Fix, f.Fix) && !slices.ContainsFunc(others, same) {
			others = append(others, f)
		}
	}
	return others
}
