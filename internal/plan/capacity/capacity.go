// Package capacity serves cluster-autoscaler's own kinds. [Requests] and [Buffers] turn ProvisioningRequests and
// CapacityBuffers into demand. [Complete] turns the verdicts on that demand, and the use of each CapacityQuota, into the
// status that the objects should have. [Release] gives back the nodes of a request that could not be met. Quotas are
// enforced with the other limits, in plan/state.
//
// Nothing is remembered between decisions. All that is known of a request is in its status, so a restart changes nothing:
//
//	new ──► accepted ──► provisioning ──► booked ──► ended
//	           │  ▲          │  ▲
//	           ▼  │          ▼  │
//	          missed ◄──── in doubt
//
// A request whose pods all fit on ready nodes is booked from any stage, and one that runs out of time ends from any.
package capacity

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Why nodes are added or removed.
const (
	ReasonRequest    cluster.Reason = "ProvisioningRequest"
	ReasonBuffer     cluster.Reason = "CapacityBuffer"
	ReasonRolledBack cluster.Reason = "RequestRolledBack"
)

// Why no room is sought for a request or a buffer.
const (
	ReasonNotServed  cluster.Reason = "NotServed"
	ReasonInvalid    cluster.Reason = "InvalidSpec"
	ReasonNoTemplate cluster.Reason = "NoPodTemplate"
	ReasonTooMany    cluster.Reason = "TooManyPods"
	ReasonWaiting    cluster.Reason = "RequestWaiting"
	ReasonEnded      cluster.Reason = "RequestEnded"
	ReasonNoneWanted cluster.Reason = "NoRoomWanted"
)

// mostInAll bounds the pods that all requests, or all buffers, stand for in one decision.
const mostInAll = 5 * plan.MostPlaceholders

// Complete adds the quotas' verdicts and the warnings to a scale-up decision and, for a caller that writes them, the
// statuses. Those of requests come first, in the order in which they were given room.
func Complete(c *state.Cluster, made *plan.ScaleUpPlan) {
	made.Warnings = append(made.Warnings, warnings(&c.Input)...)
	made.Quotas = quotaVerdicts(c)
	if c.WritesStatus {
		made.Statuses = slices.Concat(requestStatuses(c, made), bufferStatuses(c, made), quotaStatuses(c))
		made.ScaleUps = slices.DeleteFunc(made.ScaleUps, func(up plan.ScaleUp) bool { return unrecorded(c, up) })
	}
}

// origins returns the requests or the buffers behind a decision's demands.
func origins[T any](c *state.Cluster) (all []T) {
	for i := range c.Demands {
		if origin, ok := c.Demands[i].Origin.(T); ok {
			all = append(all, origin)
		}
	}
	return all
}

// warnings says which kinds are turned on and not served, and which are in the input and not turned on.
func warnings(in *state.Input) (all []string) {
	on := in.Options.Capacity.Kinds
	for _, kind := range []struct {
		id, flags string
		on        bool
	}{
		{custom.ProvisioningRequests, "--enable-provisioning-requests", on.Requests},
		{custom.CapacityBuffers, "--capacity-buffer-controller-enabled and --capacity-buffer-pod-injection-enabled",
			on.BufferStatus || on.BufferRoom},
		{custom.CapacityQuotas, "--capacity-quotas-enabled", on.Quotas},
	} {
		name := custom.ByID(kind.id).Kind
		switch access := in.Snapshot.Access[cluster.Kind(kind.id)]; {
		case !kind.on && len(in.Snapshot.Custom[kind.id]) > 0:
			all = append(all, fmt.Sprintf("%ss are ignored without %s", name, kind.flags))
		case kind.on && access == cluster.Unserved:
			all = append(all, fmt.Sprintf("the cluster has no kind %s, so none is served; "+
				"install the CustomResourceDefinition %s.%s", name, kind.id, custom.Autoscaling))
		case kind.on && access == cluster.Forbidden && in.Eventually: // a controller reports that as a fault
			all = append(all, fmt.Sprintf("forbidden to list %s, so this plan leaves them out", kind.id))
		}
	}
	return all
}

// podTemplate finds a PodTemplate, or says why it cannot.
func podTemplate(s *cluster.Snapshot, namespace, name string) (cluster.Template, *cluster.Finding) {
	key := namespace + "/" + name
	t, found := s.Templates[cluster.TemplateKey{Kind: cluster.PodTemplates, Key: key}]
	switch access := s.Access[cluster.PodTemplates]; {
	case found:
		return t, nil
	case access.Blind():
		return t, plan.Unreadable(cluster.PodTemplates)
	case access == cluster.Absent:
		return t, new(cluster.Findingf(ReasonNoTemplate, "the dump lacks its PodTemplate %s", key).
			WithFix("add the output of kubectl get podtemplates -A -o yaml"))
	}
	return t, new(cluster.Findingf(ReasonNoTemplate, "its PodTemplate %s does not exist", key).WithFix("create it"))
}

// future returns the class that pods of a template will have once they are let go, or says why that is not known.
func future(template *cluster.Class) (*cluster.Class, *cluster.Finding) {
	switch {
	case template.Oversized:
		return nil, new(cluster.Findingf(ReasonInvalid, "its pods have more scheduling rules than Bellows models").
			WithFix("give them fewer affinity terms, tolerations, host ports or volumes"))
	case template.HasClaims:
		return nil, new(cluster.Findingf(ReasonInvalid,
			"its pods have resource claims, which cannot be simulated before they exist").
			WithFix("request the devices as an extended resource"))
	}
	class := *template
	class.Gated = false
	class.Daemon = false
	class.Gang = ""
	class.Disks = slices.DeleteFunc(slices.Clone(class.Disks), func(v corev1.Volume) bool { return v.Ephemeral != nil })
	return &class, nil
}

// conditions is a copy of an object's conditions that is being brought up to date.
type conditions struct {
	list       []metav1.Condition
	generation int64
	now        time.Time
}

func conditionsOf(o custom.Object, list []metav1.Condition, now time.Time) *conditions {
	return &conditions{list: slices.Clone(list), generation: o.GetGeneration(), now: now.Truncate(time.Second)}
}

// set moves the condition's time only if its status changes.
func (c *conditions) set(kind string, holds bool, reason, message string) {
	const longest = 2048
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&c.list, metav1.Condition{
		Type: kind, Status: status, Reason: reason, Message: text.Cut(message, longest),
		ObservedGeneration: c.generation, LastTransitionTime: metav1.NewTime(c.now),
	})
}

// restart has a condition's time be now.
func (c *conditions) restart(kind string) {
	meta.FindStatusCondition(c.list, kind).LastTransitionTime = metav1.NewTime(c.now)
}

// sentence is a finding as a condition's message.
func sentence(f cluster.Finding) string {
	if f.Fix == "" {
		return f.Message
	}
	return f.Message + "; fix: " + f.Fix
}

// keyOf is the key of an object in a Snapshot, which always has a namespace.
func keyOf(o custom.Object) string { return o.GetNamespace() + "/" + o.GetName() }
