package fit

import (
	"fmt"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// devices is the Engine's working state for dynamic resource allocation.
type devices struct {
	allocator *allocator
	// grants holds the claims that a what-if has changed, including those made up for one pod.
	grants map[*resourcev1.ResourceClaim]grant
	// seats holds the claims of each pod that Place has put on a node. One pod may be put there many times.
	seats map[seat][][]*resourcev1.ResourceClaim
	// consumers holds the Snapshot's claims by the pods that have reserved them.
	consumers map[types.UID][]*resourcev1.ResourceClaim
}

type grant struct {
	allocation *resourcev1.AllocationResult
	users      int
}

type seat struct {
	pod  *cluster.Pod
	node NodeID
}

func (e *Engine) devices() *devices {
	if e.dra == nil {
		e.dra = &devices{
			allocator: newAllocator(&e.snap.Devices, e.deviceFeatures(), e.taintRules()),
			grants:    map[*resourcev1.ResourceClaim]grant{},
			seats:     map[seat][][]*resourcev1.ResourceClaim{},
			consumers: map[types.UID][]*resourcev1.ResourceClaim{},
		}
		for _, c := range e.snap.Devices.Claims {
			for _, user := range c.Status.ReservedFor {
				e.dra.consumers[user.UID] = append(e.dra.consumers[user.UID], c)
			}
		}
	}
	return e.dra
}

func (d *devices) grant(c *resourcev1.ResourceClaim) grant {
	if g, ok := d.grants[c]; ok {
		return g
	}
	return grant{c.Status.Allocation, len(c.Status.ReservedFor)}
}

func (e *Engine) setGrant(c *resourcev1.ResourceClaim, g grant) {
	d := e.dra
	set := func(from, to grant) {
		d.grants[c] = to
		if from.allocation != to.allocation {
			d.allocator.mark(from.allocation, false)
			d.allocator.mark(to.allocation, true)
		}
	}
	before := d.grant(c)
	set(before, g)
	e.onUndo(func() { set(g, before) })
}

// backed is a request for an extended resource that a DeviceClass provides where the node itself does not.
type backed struct {
	cluster.Scalar
	class string
}

// splitBacked takes the requests that devices can meet out of the rest.
func (e *Engine) splitBacked(r cluster.Resources) (rest cluster.Resources, list []backed) {
	if !e.enabled(extendedResource) || len(e.snap.Devices.Classes) == 0 {
		return r, nil
	}
	r.Scalars = slices.DeleteFunc(slices.Clone(r.Scalars), func(s cluster.Scalar) bool {
		var best *resourcev1.DeviceClass
		for _, c := range e.snap.Devices.Classes {
			provides := ptr.Deref(c.Spec.ExtendedResourceName, "") == string(s.Name) ||
				resourcev1.ResourceDeviceClassPrefix+c.Name == string(s.Name)
			if provides && (best == nil || newer(&c.ObjectMeta, &best.ObjectMeta)) {
				best = c
			}
		}
		if best != nil {
			list = append(list, backed{s, best.Name})
		}
		return best != nil
	})
	return r, list
}

// deviceClaims is what one pod's ResourceClaims ask of a node.
type deviceClaims struct {
	held []heldClaim
	open []*resourcev1.ResourceClaim // not allocated
	key  string                      // equal for equal open claims
}

type heldClaim struct {
	*resourcev1.ResourceClaim
	nodes *sieve
}

// deviceClaims sorts out a pod's claims, or says why no node will do.
func (e *Engine) deviceClaims(p *cluster.Pod) (*deviceClaims, *Rejection) {
	d, list := e.devices(), &deviceClaims{}
	for _, name := range distinct(p.Claims) {
		c := e.snap.Devices.Claims[p.Namespace+"/"+name]
		switch {
		case name == "":
			return list, rejection(fmt.Sprintf("pod %q: ResourceClaim not created yet", p.Key),
				"one of its ResourceClaims has not been created yet")
		case c == nil:
			return list, rejection(fmt.Sprintf("could not find ResourceClaim %q", p.Namespace+"/"+name),
				"ResourceClaim %s/%s does not exist", p.Namespace, name)
		case madeUp(p) && madeFor(c, p):
			c = &resourcev1.ResourceClaim{
				ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: c.Name}, Spec: c.Spec,
			}
		case c.DeletionTimestamp != nil:
			return list, rejection(fmt.Sprintf("resourceclaim %q is being deleted", name),
				"ResourceClaim %s/%s is being deleted", p.Namespace, name)
		}
		if a := d.grant(c).allocation; a != nil {
			list.held = append(list.held, heldClaim{c, e.selected(nil, a.NodeSelector)})
			continue
		}
		if rejected := e.missingClass(c); rejected != nil {
			return list, rejected
		}
		spec, _ := c.Spec.Marshal() // cannot fail
		list.open, list.key = append(list.open, c), fmt.Sprint(list.key, len(spec), ":", string(spec))
	}
	return list, nil
}

// madeFor reports whether the claim came from a template of this pod, or of the one that it stands for.
func madeFor(c *resourcev1.ResourceClaim, p *cluster.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(c)
	return owner != nil && owner.Kind == "Pod" && (p.Key == "" || owner.Name == p.Name())
}

// eachRequest visits a claim's requests and their alternatives, which are named "request/alternative" and ranked
// from zero. A plain request has the rank -1.
func eachRequest(c *resourcev1.ResourceClaim, visit func(name, class string, rank int)) {
	for _, r := range c.Spec.Devices.Requests {
		if r.Exactly != nil {
			visit(r.Name, r.Exactly.DeviceClassName, -1)
		}
		for rank, sub := range r.FirstAvailable {
			visit(r.Name+"/"+sub.Name, sub.DeviceClassName, rank)
		}
	}
}

func (e *Engine) missingClass(c *resourcev1.ResourceClaim) (rejected *Rejection) {
	eachRequest(c, func(name, class string, _ int) {
		if rejected == nil && e.snap.Devices.Classes[class] == nil {
			rejected = rejection(fmt.Sprintf("request %s: device class %s does not exist", name, class),
				"ResourceClaim %s/%s asks for the DeviceClass %s, which does not exist", c.Namespace, c.Name, class)
		}
	})
	return rejected
}

// allocate finds devices on the node for the open claims, and for one more that stands for the extended resources
// that the node does not advertise. It returns those claims too.
func (e *Engine) allocate(q *query, id NodeID) ([]*resourcev1.ResourceClaim, outcome) {
	n, claims, key := e.nodes[id].def, q.claims.open, q.claims.key
	var requests []resourcev1.DeviceRequest
	for _, b := range q.backed {
		if n.Allocatable.Get(b.Name) == 0 {
			key += fmt.Sprint(b)
			requests = append(requests,
				resourcev1.DeviceRequest{Name: string(b.Name), Exactly: &resourcev1.ExactDeviceRequest{
					DeviceClassName: b.class, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: b.Value,
				}})
		}
	}
	if len(requests) > 0 {
		claims = append(slices.Clip(claims), &resourcev1.ResourceClaim{
			Spec: resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: requests}},
		})
	}
	if len(claims) == 0 {
		return nil, outcome{found: true}
	}
	return claims, e.dra.allocator.allocate(claims, key, n, e.loaded.nodes[id])
}

func (e *Engine) deviceObjection(q *query, id NodeID) objection {
	if slices.ContainsFunc(q.claims.held, func(c heldClaim) bool { return !c.nodes.has(id) }) {
		return devicesElsewhere
	}
	if _, o := e.allocate(q, id); !o.found {
		return noDevices
	}
	return none
}

func (e *Engine) whyDevices(q *query, id NodeID, o objection) *Rejection {
	if o == devicesElsewhere {
		c := q.claims.held[slices.IndexFunc(q.claims.held, func(c heldClaim) bool { return !c.nodes.has(id) })]
		return rejection("resourceclaim not available on the node",
			"ResourceClaim %s/%s holds devices that the node cannot reach", c.Namespace, c.Name)
	}
	claims, result := e.allocate(q, id)
	var classes []string
	for _, c := range claims {
		eachRequest(c, func(_, class string, _ int) { classes = append(classes, class) })
	}
	needs := "needs devices of the class " + strings.Join(distinct(classes), ", ")
	if result.err != nil {
		return rejection(result.err.Error(), "%s, and the search for them failed: %v", needs, result.err)
	}
	a := e.dra.allocator
	free, all := a.stock(e.nodes[id].def)
	if rules := a.rules.barring(slices.Concat(e.nodes[id].def.Slices, a.shared)); len(rules) > 0 {
		return rejection("cannot allocate all claims",
			"%s, and those that are free and that DeviceTaintRule %s leaves it do not suffice",
			needs, strings.Join(rules, ", "))
	}
	if all == 0 {
		return rejection("cannot allocate all claims", "%s and the node has no devices", needs)
	}
	return rejection("cannot allocate all claims",
		"%s, and of the node's %d devices the %d that are free do not suffice", needs, all, free)
}

// reserveDevices allocates the pod's claims as the scheduler would on this node.
func (e *Engine) reserveDevices(q *query, id NodeID) {
	d := e.dra
	claims, o := e.allocate(q, id)
	claims = slices.Clone(claims[:len(o.results)])
	for i, c := range claims {
		e.setGrant(c, grant{&o.results[i], 1})
	}
	for _, c := range q.claims.held {
		g := d.grant(c.ResourceClaim)
		e.setGrant(c.ResourceClaim, grant{g.allocation, g.users + 1})
		claims = append(claims, c.ResourceClaim)
	}
	at := seat{q.pod, id}
	before := d.seats[at]
	d.seats[at] = append(slices.Clip(before), claims)
	e.onUndo(func() { d.seats[at] = before })
}

// releaseDevices lets go of a departing pod's claims. A claim that loses its last user gives up its devices.
func (e *Engine) releaseDevices(p *cluster.Pod, id NodeID) {
	if len(p.Claims) == 0 && (len(p.Requests.Scalars) == 0 || len(e.snap.Devices.Classes) == 0) {
		return
	}
	d, at := e.devices(), seat{p, id}
	var claims []*resourcev1.ResourceClaim
	if before := d.seats[at]; len(before) > 0 {
		claims = before[len(before)-1]
		d.seats[at] = before[:len(before)-1]
		e.onUndo(func() { d.seats[at] = before })
	} else if e.bound(p, id) {
		claims = d.consumers[p.UID]
	}
	for _, c := range claims {
		g := d.grant(c)
		g.users--
		if g.users <= 0 {
			g = grant{}
		}
		e.setGrant(c, g)
	}
}

// scoreDevices prefers the nodes where earlier alternatives can be had.
func (e *Engine) scoreDevices(q *query, nodes []NodeID, raw []int64) bool {
	if q.claims == nil || e.version < 35 {
		return false
	}
	for i, id := range nodes {
		raw[i] = 0
		claims, o := e.allocate(q, id)
		for k := range o.results {
			raw[i] += preference(claims[k], &o.results[k])
		}
		for _, c := range q.claims.held {
			raw[i] += preference(c.ResourceClaim, e.dra.grant(c.ResourceClaim).allocation)
		}
	}
	return scale(raw)
}

func preference(c *resourcev1.ResourceClaim, a *resourcev1.AllocationResult) (score int64) {
	eachRequest(c, func(name, _ string, rank int) {
		if rank >= 0 && slices.ContainsFunc(a.Devices.Results, func(r resourcev1.DeviceRequestAllocationResult) bool {
			return r.Request == name
		}) {
			score += int64(resourcev1.FirstAvailableDeviceRequestMaxSize - rank)
		}
	})
	return score
}
