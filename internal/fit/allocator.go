package fit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// allocator wraps the scheduler's own search for devices. No other file imports that library.
type allocator struct {
	features structured.Features
	classes  deviceClasses
	shared   []*resourcev1.ResourceSlice // those that are not local to a node
	rules    taintRules
	inUse    structured.AllocatedState
	cel      *cel.Cache

	sharedPools sets.Set[[2]string] // by driver and name
	sharedMarks int                 // how often a device in one of them has changed hands
	outcomes    map[attempt]outcome
}

// attempt is a set of claims on a node.
type attempt struct {
	claims string
	node   *cluster.Node
}

type outcome struct {
	found   bool
	results []resourcev1.AllocationResult // one for each claim, if found
	err     error

	asOf        uint64
	sharedMarks int
}

func newAllocator(d *cluster.Devices, features structured.Features, rules taintRules) *allocator {
	a := &allocator{
		classes: d.Classes, features: features, rules: rules,
		inUse: structured.AllocatedState{
			AllocatedDevices:         sets.New[structured.DeviceID](),
			AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
			AggregatedCapacity:       structured.NewConsumedCapacityCollection(),
		},
		sharedPools: sets.New[[2]string](),
		outcomes:    map[attempt]outcome{},
	}
	for _, name := range slices.Sorted(maps.Keys(d.Slices)) {
		s := d.Slices[name]
		a.shared = append(a.shared, rules.apply(s))
		a.sharedPools.Insert([2]string{s.Spec.Driver, s.Spec.Pool.Name})
	}
	for _, c := range d.Claims {
		a.mark(c.Status.Allocation, true)
	}
	return a
}

// mark takes the devices of an allocation, which may be nil, or gives them back.
func (a *allocator) mark(allocation *resourcev1.AllocationResult, taken bool) {
	if allocation == nil {
		return
	}
	for _, r := range allocation.Devices.Results {
		if a.sharedPools.Has([2]string{r.Driver, r.Pool}) {
			a.sharedMarks++
		}
		switch id := structured.MakeDeviceID(r.Driver, r.Pool, r.Device); {
		case ptr.Deref(r.AdminAccess, false):
		case r.ShareID == nil && taken:
			a.inUse.AllocatedDevices.Insert(id)
		case r.ShareID == nil:
			a.inUse.AllocatedDevices.Delete(id)
		case taken:
			a.inUse.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, r.ShareID))
			a.inUse.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, r.ConsumedCapacity))
		default:
			a.inUse.AllocatedSharedDeviceIDs.Delete(structured.MakeSharedDeviceID(id, r.ShareID))
			a.inUse.AggregatedCapacity.Remove(structured.NewDeviceConsumedCapacity(id, r.ConsumedCapacity))
		}
	}
}

// allocate searches a node for all the claims together. The key stands for their specs. The answer is kept until the
// node's pods change, as asOf tells, or a shared device changes hands.
func (a *allocator) allocate(claims []*resourcev1.ResourceClaim, key string, n *cluster.Node, asOf uint64) outcome {
	asks := func(c *resourcev1.ResourceClaim) bool { return len(c.Spec.Devices.Requests) > 0 }
	if len(n.Slices)+len(a.shared) == 0 && slices.ContainsFunc(claims, asks) {
		return outcome{}
	}
	o, ok := a.outcomes[attempt{key, n}]
	if !ok || o.asOf != asOf || o.sharedMarks != a.sharedMarks {
		o = outcome{asOf: asOf, sharedMarks: a.sharedMarks}
		o.results, o.err = a.search(claims, n)
		o.found = len(o.results) == len(claims)
		a.outcomes[attempt{key, n}] = o
	}
	return o
}

func (a *allocator) search(claims []*resourcev1.ResourceClaim, n *cluster.Node) ([]resourcev1.AllocationResult, error) {
	if a.cel == nil {
		a.cel = cel.NewCache(256, cel.Features{EnableConsumableCapacity: true})
	}
	ctx := &workLimit{Context: logr.NewContext(context.Background(), logr.Discard()), steps: searchSteps}
	all := slices.Concat(n.Slices, a.shared)
	for i, s := range n.Slices {
		all[i] = a.rules.apply(s)
	}
	search, err := structured.NewAllocator(ctx, a.features, a.inUse, a.classes, all, a.cel)
	if err != nil {
		return nil, err
	}
	results, err := search.Allocate(ctx,
		&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels}}, claims)
	if ctx.steps < 0 {
		return nil, errSearchTooLong
	}
	return results, err
}

// stock counts a node's own devices.
func (a *allocator) stock(n *cluster.Node) (free, all int) {
	for _, s := range n.Slices {
		for i := range s.Spec.Devices {
			all++
			if !a.inUse.AllocatedDevices.Has(structured.MakeDeviceID(s.Spec.Driver, s.Spec.Pool.Name,
				s.Spec.Devices[i].Name)) {
				free++
			}
		}
	}
	return free, all
}

// searchSteps bounds a search, which can be exponential. The scheduler bounds its own by time.
const searchSteps = 20_000

var errSearchTooLong = errors.New("timed out trying to allocate devices")

// workLimit is a context that ends after so many calls of Err. The search makes one at each step.
type workLimit struct {
	context.Context
	steps int
}

func (b *workLimit) Err() error {
	b.steps--
	if b.steps < 0 {
		return errSearchTooLong
	}
	return nil
}

type deviceClasses map[string]*resourcev1.DeviceClass

func (d deviceClasses) List() ([]*resourcev1.DeviceClass, error) {
	return slices.Collect(maps.Values(d)), nil
}

func (d deviceClasses) Get(name string) (*resourcev1.DeviceClass, error) {
	if c := d[name]; c != nil {
		return c, nil
	}
	return nil, fmt.Errorf("device class %s does not exist", name)
}
