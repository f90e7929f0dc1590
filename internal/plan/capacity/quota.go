package capacity

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

func quotaVerdicts(c *state.Cluster) (verdicts []plan.QuotaVerdict) {
	for _, q := range c.Quotas() {
		v := plan.QuotaVerdict{Name: q.Object.Name}
		v.State, v.Finding = judgeQuota(c, q)
		verdicts = append(verdicts, v)
	}
	return verdicts
}

func judgeQuota(c *state.Cluster, q *state.Quota) (plan.QuotaState, cluster.Finding) {
	if q.Invalid != nil {
		return plan.QuotaInvalid, cluster.Findingf(ReasonInvalid, "it limits nothing, because of %v", q.Invalid)
	}
	var uses, stopped []string
	_, used := q.Used()
	for _, name := range slices.Sorted(maps.Keys(used)) {
		uses = append(uses, fmt.Sprintf("%s of %s %s", used[name], q.Object.Spec.Limits.Resources[name], name))
	}
	for _, g := range c.Groups {
		if q.Stops(g) {
			stopped = append(stopped, g.ID)
		}
	}
	use := "its nodes, with those on their way, count as " + cmp.Or(strings.Join(uses, ", "), "nothing")
	unmatched := ""
	if names := q.Unmatched(c); len(names) > 0 {
		unmatched = "; no node or group has a resource called " + text.Some(names, " or ") + ", so that limits nothing"
	}
	if len(stopped) == 0 {
		return plan.QuotaWithin, cluster.Findingf(plan.ReasonWithinQuota, "%s%s", use, unmatched)
	}
	return plan.QuotaReached, cluster.Findingf(plan.ReasonCapacityQuota, "%s, so %s cannot grow%s",
		use, text.Some(stopped, ", "), unmatched).WithFix("raise its limits")
}

func quotaStatuses(c *state.Cluster) (writes []plan.StatusWrite) {
	for _, q := range c.Quotas() {
		o := q.Object
		status := custom.QuotaStatus{ObservedGeneration: o.Generation}
		valid := "cluster-autoscaler.kubernetes.io/valid"
		if strings.HasSuffix(o.APIVersion, "/v1alpha1") { // the definition of cluster-autoscaler 1.36
			status.ObservedGeneration = 0
			valid = "Valid"
		}
		next := conditionsOf(o, o.Status.Conditions, c.Now)
		if q.Invalid != nil {
			next.set(valid, false, "ValidationFailed", q.Invalid.Error())
			next.set("Reconciled", false, "ReconciliationFailed", "the quota is not valid, and so limits nothing")
		} else {
			next.set(valid, true, "ValidationSucceeded", "the quota is enforced")
			next.set("Reconciled", true, "ReconciliationSucceeded", "its use is counted")
			status.Used.Resources, _ = q.Used()
		}
		status.Conditions = next.list
		if !slices.Equal(status.Conditions, o.Status.Conditions) || status.ObservedGeneration != o.Status.ObservedGeneration ||
			!maps.Equal(status.Used.Resources, o.Status.Used.Resources) {
			changed := *o
			changed.Status = status
			writes = append(writes, plan.StatusWrite{Object: &changed})
		}
	}
	return writes
}
