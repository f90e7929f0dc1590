package capacity

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// The classes that are served.
const (
	CheckCapacity = "check-capacity.autoscaling.x-k8s.io"
	AtomicScaleUp = "best-effort-atomic-scale-up.autoscaling.x-k8s.io"
)

// The conditions of a request.
const (
	accepted       = "Accepted"
	provisioned    = "Provisioned"
	failed         = "Failed"
	bookingExpired = "BookingExpired"
	revoked        = "CapacityRevoked"
)

// The reasons of Provisioned=False that mark a stage.
const (
	isProvisioning = "CapacityIsProvisioning"
	isInDoubt      = "CapacityIsInDoubt"
	isNotFound     = "CapacityIsNotFound"
)

const (
	bookingTime = 10 * time.Minute
	// lifetime is how long a request is tried, and how long it is kept once it has ended.
	lifetime = 7 * 24 * time.Hour
	// templateTime is how long a PodTemplate may come after its request. It is well above the lag of a working watch.
	templateTime = time.Minute
	// doubtTime is how long a request that has nodes may be short before it gives them back. Failed machines count
	// against a group's maximum until they are rolled back.
	doubtTime = 30 * time.Second
)

// stage is how far a request has come. Those that hold room come first.
type stage int

const (
	stageBooked stage = iota
	stageProvisioning
	stageInDoubt
	stageAccepted
	stageMissed
	stageNew
	stageEnded
)

// request is a ProvisioningRequest as one decision sees it.
type request struct {
	*custom.ProvisioningRequest

	served, atomic bool
	stage          stage
	// last is the condition that began the stage. It is zero before the first attempt.
	last    metav1.Condition
	created time.Time
	// turn is when it joined the queue, or will again after a miss.
	turn time.Time

	demand plan.Demand
	sets   []podSet // that still need room
	// ends, unless its Type is empty, is the condition with which it ends now.
	ends metav1.Condition
}

type podSet struct {
	class *cluster.Class
	count int
}

// Requests is the demand of the ProvisioningRequests: those that hold room first, and then the longest waiting.
func Requests(in *state.Input) []plan.Demand {
	var all []plan.Demand
	for _, r := range readRequests(in) {
		for _, set := range r.sets {
			r.demand.Pods = append(r.demand.Pods, plan.Placeholders(set.class, set.count, in.Now)...)
		}
		slices.SortStableFunc(r.demand.Pods, plan.HardestFirst)
		if r.stage != stageBooked {
			r.demand.Min = len(r.demand.Pods)
		}
		r.demand.Origin = r
		all = append(all, r.demand)
	}
	return all
}

func readRequests(in *state.Input) []*request {
	if !in.Options.Capacity.Kinds.Requests || len(in.Snapshot.Custom[custom.ProvisioningRequests]) == 0 {
		return nil
	}
	var all []*request
	for _, o := range custom.All[*custom.ProvisioningRequest](in.Snapshot.Custom) {
		all = append(all, newRequest(in, o))
	}
	rank := func(r *request) stage {
		if r.stage >= stageAccepted {
			return stageAccepted
		}
		return min(r.stage, stageProvisioning)
	}
	slices.SortStableFunc(all, func(a, b *request) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), a.turn.Compare(b.turn))
	})
	consumers := consumersOf(in.Snapshot)
	room := mostInAll
	for _, r := range all {
		r.demand.Idle = r.examine(in, consumers[keyOf(r)])
		if r.demand.Idle == nil && r.pods() > room {
			r.demand.Idle = new(cluster.Findingf(ReasonWaiting,
				"the requests ahead of it stand for %d pods, and one decision takes %d", mostInAll-room, mostInAll))
		}
		if r.demand.Idle != nil {
			r.sets = nil
		}
		room -= r.pods()
	}
	return all
}

func newRequest(in *state.Input, o *custom.ProvisioningRequest) *request {
	options := &in.Options.Capacity
	r := &request{ProvisioningRequest: o, created: cmp.Or(o.CreationTimestamp.Time, in.Now)}
	r.served, r.atomic = serves(options.ProcessorInstance, &o.Spec)
	r.stage, r.last = stageOf(o)
	r.turn = r.created
	if r.stage == stageMissed {
		// Waiting for as long again as it has existed doubles the wait, with no count to lose in a restart.
		missed := state.NotAfter(r.last.LastTransitionTime.Time, in.Now)
		r.turn = missed.Add(max(min(missed.Sub(r.created), options.MaxBackoff), options.InitialBackoff, time.Second))
	}
	r.demand = plan.Demand{
		Cause: ReasonRequest, Subject: cluster.Subject{Kind: plan.SubjectRequest, Name: keyOf(o)}, ReadyOnly: !r.atomic,
	}
	return r
}

// serves says whether a request is this instance's to answer, and whether it may add nodes.
func serves(instance string, spec *custom.RequestSpec) (served, atomic bool) {
	switch named := spec.Parameters.ProcessorInstance; {
	case spec.Class == AtomicScaleUp:
		return instance == "", true
	case named != "":
		return spec.Class == CheckCapacity && named == instance, false
	}
	return spec.Class == instance+CheckCapacity, false
}

func stageOf(o *custom.ProvisioningRequest) (stage, metav1.Condition) {
	list := o.Status.Conditions
	for _, kind := range []string{failed, revoked, bookingExpired} {
		if meta.IsStatusConditionTrue(list, kind) {
			return stageEnded, *meta.FindStatusCondition(list, kind)
		}
	}
	switch c := meta.FindStatusCondition(list, provisioned); {
	case o.DeletionTimestamp != nil:
		return stageEnded, metav1.Condition{Message: "it is being deleted"}
	case c == nil && meta.IsStatusConditionTrue(list, accepted):
		return stageAccepted, metav1.Condition{}
	case c == nil:
		return stageNew, metav1.Condition{}
	case c.Status == metav1.ConditionTrue:
		return stageBooked, *c
	case c.Reason == isProvisioning:
		return stageProvisioning, *c
	case c.Reason == isInDoubt:
		return stageInDoubt, *c
	default:
		return stageMissed, *c
	}
}

// consumersOf returns the pods that name a request, by its key.
func consumersOf(s *cluster.Snapshot) map[string][]*cluster.Pod {
	consumers := map[string][]*cluster.Pod{}
	add := func(pods []*cluster.Pod) {
		for _, p := range pods {
			if p.Consumes != "" && !p.Terminating() {
				key := p.Namespace + "/" + p.Consumes
				consumers[key] = append(consumers[key], p)
			}
		}
	}
	add(s.Pending)
	for _, n := range s.Nodes {
		add(n.Pods)
	}
	return consumers
}

// examine works out the pods that a request still needs room for, or says why none is sought just now.
func (r *request) examine(in *state.Input, consumers []*cluster.Pod) *cluster.Finding {
	if r.stage == stageEnded {
		if r.served && r.DeletionTimestamp == nil {
			r.before(in, r.last.LastTransitionTime.Add(lifetime))
		}
		return new(cluster.Findingf(ReasonEnded, "it has ended: %s", r.last.Message))
	}
	why := r.check(in, consumers)
	if r.ends.Type == "" {
		r.demand.Covers = slices.DeleteFunc(slices.Clone(consumers), func(p *cluster.Pod) bool { return p.Node != "" })
	}
	return why
}

func (r *request) check(in *state.Input, consumers []*cluster.Pod) *cluster.Finding {
	if !r.served {
		return new(cluster.Findingf(ReasonNotServed, "its class %s is left to another controller or instance", r.Spec.Class))
	}
	if why := r.checkTime(in); why != nil {
		return why
	}
	if why := r.readSets(in); why != nil {
		return why
	}
	r.subtractBound(consumers)
	switch {
	case r.pods() == 0 && r.stage == stageBooked:
		return r.end(bookingExpired, "CapacityBookingConsumed", cluster.Findingf(ReasonEnded, "its pods are all on nodes"))
	case r.pods() == 0:
		return new(cluster.Findingf(ReasonNoneWanted, "its pods are all on nodes"))
	case r.stage == stageNew && in.WritesStatus:
		// No node is added for a request that could not then be answered.
		return new(cluster.Findingf(ReasonWaiting, "its status has yet to say that it is accepted").
			WithFix("if this lasts, grant update on provisioningrequests/status"))
	case r.stage == stageMissed && !in.Eventually && r.before(in, r.turn):
		return new(cluster.Findingf(ReasonWaiting, "it is tried again at %s; %s", text.Clock(r.turn), r.last.Message))
	case r.stage == stageInDoubt:
		r.before(in, r.last.LastTransitionTime.Add(doubtTime))
	}
	return nil
}

// checkTime ends a request whose booking or validity has run out.
func (r *request) checkTime(in *state.Input) *cluster.Finding {
	if r.stage == stageBooked {
		if r.before(in, r.last.LastTransitionTime.Add(bookingTime)) {
			return nil
		}
		return r.end(bookingExpired, "CapacityReservationTimeExpired",
			cluster.Findingf(ReasonEnded, "its room was kept for %s", text.Duration(bookingTime)))
	}
	valid := lifetime
	if written := strings.TrimSpace(r.Spec.Parameters.ValidUntilSeconds); written != "" {
		seconds, err := strconv.ParseUint(written, 10, 32)
		if err != nil {
			return r.end(failed, "InvalidParameter", cluster.Findingf(ReasonInvalid,
				"its parameter ValidUntilSeconds is %q", written).WithFix("give a whole number of seconds, such as 3600"))
		}
		valid = time.Duration(seconds) * time.Second
	}
	if r.before(in, r.created.Add(valid)) {
		return nil
	}
	why := cluster.Findingf(ReasonEnded, "it was not provisioned within %s", text.Span(valid))
	if r.last.Message != "" {
		why.Message += "; " + r.last.Message
	}
	return r.end(failed, "Expired", why)
}

// readSets finds the shapes of a request's pods.
func (r *request) readSets(in *state.Input) *cluster.Finding {
	reason := text.Either(r.stage == stageBooked, "FailedToBookCapacity", "FailedToCreatePods")
	total := int64(0)
	for _, set := range r.Spec.PodSets {
		total += int64(max(0, set.Count))
	}
	if total == 0 {
		return r.end(failed, reason, cluster.Findingf(ReasonInvalid, "it asks for no pod").WithFix("give it podSets"))
	}
	if total > plan.MostPlaceholders {
		return r.end(failed, reason, cluster.Findingf(ReasonTooMany, "it asks for %d pods, and the limit is %d",
			total, plan.MostPlaceholders).WithFix("split it into smaller requests"))
	}
	for _, set := range r.Spec.PodSets {
		template, why := podTemplate(in.Snapshot, r.Namespace, set.Template.Name)
		if why != nil {
			if in.Snapshot.Access[cluster.PodTemplates] != cluster.Known || r.before(in, r.created.Add(templateTime)) {
				return why
			}
			return r.end(failed, reason, *why)
		}
		class, why := future(template.Class)
		if why != nil {
			return r.end(failed, reason, *why)
		}
		r.sets = append(r.sets, podSet{class, int(max(0, set.Count))})
	}
	return nil
}

// subtractBound takes each consumer that has a node off the set that it is most like. Admission may have changed it.
func (r *request) subtractBound(consumers []*cluster.Pod) {
	for _, p := range consumers {
		if p.Node == "" {
			continue
		}
		distance := func(s *podSet) float64 {
			d := plan.EstimatedCost(s.class.Requests) - plan.EstimatedCost(p.Requests)
			return max(d, -d)
		}
		var nearest *podSet
		for i := range r.sets {
			if set := &r.sets[i]; set.count > 0 && (nearest == nil || distance(set) < distance(nearest)) {
				nearest = set
			}
		}
		if nearest != nil {
			nearest.count--
		}
	}
}

func (r *request) pods() (n int) {
	for _, set := range r.sets {
		n += set.count
	}
	return n
}

func (r *request) end(condition, reason string, why cluster.Finding) *cluster.Finding {
	r.ends = metav1.Condition{Type: condition, Reason: reason, Message: sentence(why)}
	return &why
}

// before reports whether t is still to come, and if so has the request looked at again then.
func (r *request) before(in *state.Input, t time.Time) bool {
	if !in.Now.Before(t) {
		return false
	}
	if r.demand.Changes.IsZero() || t.Before(r.demand.Changes) {
		r.demand.Changes = t
	}
	return true
}
