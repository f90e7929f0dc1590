package capacity

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// activeCapacity is the one strategy that is served.
const activeCapacity = "buffer.x-k8s.io/active-capacity"

// The conditions of a buffer. The last is Bellows' own.
const (
	readyForProvisioning = "ReadyForProvisioning"
	provisioning         = "Provisioning"
	limitedByQuotas      = "LimitedByQuotas"
	capacityReady        = "CapacityReady"
)

// buffer is a CapacityBuffer as one decision sees it.
type buffer struct {
	*custom.CapacityBuffer

	// fault, unless nil, says why its units are not known.
	fault      *cluster.Finding
	class      *cluster.Class
	units      int
	generation int64  // of its PodTemplate
	limited    string // how a ResourceQuota has cut its units, if one has
}

func (b *buffer) subject() cluster.Subject {
	return cluster.Subject{Kind: plan.SubjectBuffer, Name: keyOf(b)}
}

// Buffers is the demand of the CapacityBuffers, the oldest first.
func Buffers(in *state.Input) []plan.Demand {
	if !in.Options.Capacity.Kinds.BufferRoom {
		return nil
	}
	var all []plan.Demand
	for _, b := range readBuffers(in) {
		d := plan.Demand{Cause: ReasonBuffer, Subject: b.subject(), Spare: true, Origin: b}
		switch {
		case b.fault != nil:
			d.Idle = b.fault
		case b.units == 0:
			d.Idle = new(cluster.Findingf(ReasonNoneWanted, "%s", cmp.Or(b.limited, "it asks for no unit")))
		default:
			d.Pods = plan.Placeholders(b.class, b.units, in.Now)
		}
		all = append(all, d)
	}
	return all
}

func readBuffers(in *state.Input) []*buffer {
	objects := custom.All[*custom.CapacityBuffer](in.Snapshot.Custom)
	objects = slices.DeleteFunc(objects, func(o *custom.CapacityBuffer) bool { return o.DeletionTimestamp != nil })
	slices.SortStableFunc(objects, func(a, b *custom.CapacityBuffer) int {
		return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
	})
	workloads := &scalables{snapshot: in.Snapshot, buffers: objects}
	quotas := quotaShares{}
	room := mostInAll
	var all []*buffer
	for _, o := range objects {
		b := &buffer{CapacityBuffer: o}
		all = append(all, b)
		switch {
		case cmp.Or(o.Spec.Strategy, activeCapacity) != activeCapacity:
			b.fault = new(cluster.Findingf(ReasonNotServed, "its strategy %s is left to another controller", o.Spec.Strategy))
		case in.Options.Capacity.Kinds.BufferStatus:
			b.fault = b.readSpec(in.Snapshot, workloads)
		default:
			b.fault = b.readStatus(in.Snapshot)
		}
		if b.fault == nil {
			b.fault = b.admit(in, quotas, room)
		}
		if b.fault == nil {
			room -= b.units
		}
	}
	return all
}

// admit cuts a buffer's units to its namespace's quotas, and refuses it if it is still too large.
func (b *buffer) admit(in *state.Input, shares quotaShares, room int) *cluster.Finding {
	var quotas []*cluster.ResourceQuota
	if in.Options.Capacity.Kinds.BufferStatus { // otherwise the controller that wrote its status has done so
		quotas = in.Snapshot.ResourceQuotas[b.Namespace]
	}
	if units, by := shares.allow(quotas, b.class, b.units); by != nil {
		b.limited = fmt.Sprintf("the ResourceQuota %s leaves room for %d of its %d units", by.Name, units, b.units)
		b.units = units
	}
	const fix = "lower its replicas, percentage or limits"
	if b.units > plan.MostPlaceholders {
		return new(cluster.Findingf(ReasonTooMany, "it asks for %d units, and the limit is %d",
			b.units, plan.MostPlaceholders).WithFix(fix))
	}
	if b.units > room {
		return new(cluster.Findingf(ReasonTooMany, "it asks for %d units, and older buffers leave %d of the %d allowed",
			b.units, room, mostInAll).WithFix(fix))
	}
	shares.take(quotas, b.class, b.units)
	return nil
}

// readSpec works out a buffer's unit and how many it asks for.
func (b *buffer) readSpec(s *cluster.Snapshot, workloads *scalables) (why *cluster.Finding) {
	var template cluster.Template
	units, counted := int64(ptr.Deref(b.Spec.Replicas, 0)), b.Spec.Replicas != nil
	switch {
	case b.Spec.Template.Name != "":
		template, why = podTemplate(s, b.Namespace, b.Spec.Template.Name)
	case b.Spec.Scalable.Name != "":
		template, why = workloads.find(b.Namespace, b.Spec.Scalable)
		if b.Spec.Percentage != nil {
			units = max(units, (int64(*b.Spec.Percentage)*int64(template.Replicas)+99)/100)
			counted = true
		}
	default:
		why = new(cluster.Findingf(ReasonInvalid, "it names no pod").WithFix("give it a podTemplateRef or a scalableRef"))
	}
	if why != nil {
		return why
	}
	b.generation = template.Generation
	if b.class, why = future(template.Class); why != nil {
		return why
	}
	if len(b.Spec.Limits) > 0 {
		fitting, why := unitsWithin(b.Spec.Limits, b.class.Requests)
		if why != nil {
			return why
		}
		if !counted || fitting < units {
			units = fitting
		}
	} else if !counted {
		return new(cluster.Findingf(ReasonInvalid, "it gives no size").WithFix("give it replicas, a percentage or limits"))
	}
	b.units = int(max(0, units))
	return nil
}

// unitsWithin is how many pods of some requests fit within a buffer's limits.
func unitsWithin(limits custom.Amounts, requests cluster.Resources) (int64, *cluster.Finding) {
	var fitting []int64
	for _, name := range slices.Sorted(maps.Keys(limits)) {
		limit, err := limits[name].Quantity()
		if err != nil {
			return 0, new(cluster.Findingf(ReasonInvalid, "its limit on %s: %v", name, err))
		}
		if each := requests.Get(name); each > 0 {
			fitting = append(fitting, cluster.AmountOf(name, limit)/each)
		}
	}
	if len(fitting) == 0 {
		return 0, new(cluster.Findingf(ReasonInvalid, "its pod requests none of the resources in its limits").
			WithFix("limit a resource that the pod requests"))
	}
	return slices.Min(fitting), nil
}

// readStatus takes a buffer's units from the status that another controller has written.
func (b *buffer) readStatus(s *cluster.Snapshot) *cluster.Finding {
	status := &b.Status
	if !meta.IsStatusConditionTrue(status.Conditions, readyForProvisioning) || status.Replicas == nil {
		return new(cluster.Findingf(ReasonNotServed, "no controller has made it ready for provisioning").
			WithFix("set --capacity-buffer-controller-enabled"))
	}
	template, why := podTemplate(s, b.Namespace, status.Template.Name)
	if why != nil {
		return why
	}
	if template.Generation != ptr.Deref(status.TemplateGeneration, template.Generation) {
		return new(cluster.Findingf(ReasonNoTemplate, "its PodTemplate has changed since its status was written"))
	}
	b.units = int(max(0, *status.Replicas))
	b.class, why = future(template.Class)
	return why
}

func bufferStatuses(c *state.Cluster, made *plan.ScaleUpPlan) (writes []plan.StatusWrite) {
	on := c.Options.Capacity.Kinds
	buffers := origins[*buffer](c)
	if on.BufferStatus && !on.BufferRoom { // so they are no demand
		buffers = readBuffers(&c.Input)
	}
	for _, b := range buffers {
		if cmp.Or(b.Spec.Strategy, activeCapacity) != activeCapacity {
			continue
		}
		status := b.Status
		next := conditionsOf(b, status.Conditions, c.Now)
		if on.BufferStatus {
			status = b.resolved(next)
		}
		if on.BufferRoom {
			b.reportRoom(next, plan.VerdictOn(made.Demands, b.subject()))
		}
		status.Conditions = next.list
		if !reflect.DeepEqual(status, b.Status) {
			changed := *b.CapacityBuffer
			changed.Status = status
			writes = append(writes, plan.StatusWrite{Object: &changed})
		}
	}
	return writes
}

// resolved is the part of the status that says what the buffer asks for.
func (b *buffer) resolved(next *conditions) custom.BufferStatus {
	status := custom.BufferStatus{Strategy: activeCapacity}
	if b.fault != nil {
		next.set(readyForProvisioning, false, "error", sentence(*b.fault))
		meta.RemoveStatusCondition(&next.list, limitedByQuotas)
		return status
	}
	next.set(readyForProvisioning, true, "AttributesSetSuccessfully", "ready")
	next.set(limitedByQuotas, b.limited != "", "ResourceQuotasAllocated", b.limited)
	status.Replicas = new(int32(b.units))
	if b.Spec.Template.Name != "" {
		status.Template = b.Spec.Template
		status.TemplateGeneration = new(b.generation)
	}
	return status
}

// reportRoom sets the conditions that say whether the buffer has its room.
func (b *buffer) reportRoom(next *conditions, v *plan.DemandVerdict) {
	message := sentence(v.Finding)
	switch {
	case b.fault != nil && b.fault.Reason == ReasonNoTemplate:
		next.set(provisioning, false, "FailedToGetPodTemplate", message)
	case b.fault != nil:
		next.set(provisioning, false, "NotReadyForProvisioning", message)
	case b.units == 0:
		next.set(provisioning, false, "BufferIsEmpty", message)
	default:
		next.set(provisioning, true, "FakePodsInjected", "room is sought for "+text.Count(b.units, "unit"))
		message = fmt.Sprintf("ready nodes have room for %d of %s", v.Ready, text.Count(b.units, "unit"))
		if v.State == plan.DemandShort {
			message += "; " + sentence(v.Finding)
		}
	}
	next.set(capacityReady, v.State == plan.DemandMet, string(v.Reason), message)
}
