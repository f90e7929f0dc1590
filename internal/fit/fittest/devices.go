package fittest

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
)

const deviceDriver = "dra.example.com"

func (g *generator) addDevices() {
	for _, c := range [][2]string{{"any", "true"}, {"large", fmt.Sprintf("device.attributes[%q].large", deviceDriver)}} {
		g.add(&resourcev1.DeviceClass{ObjectMeta: clustertest.Meta(c[0]), Spec: resourcev1.DeviceClassSpec{
			Selectors: []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: c[1]}}},
		}})
	}
	for _, n := range g.nodes {
		if g.chance(30) {
			continue
		}
		s := &resourcev1.ResourceSlice{ObjectMeta: clustertest.Meta(n.Name), Spec: resourcev1.ResourceSliceSpec{
			Driver: deviceDriver, NodeName: &n.Name, Pool: resourcev1.ResourcePool{Name: n.Name, ResourceSliceCount: 1},
		}}
		for i := range 1 + g.IntN(4) {
			name := fmt.Sprint("device-", i)
			s.Spec.Devices = append(s.Spec.Devices,
				resourcev1.Device{Name: name, Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{
					"large": {BoolValue: new(g.chance(50))}, "bus": {IntValue: new(g.Int64N(2))},
				}})
			g.freeDevices[n.Name] = append(g.freeDevices[n.Name], name)
		}
		g.add(s)
	}
}

func (g *generator) addDeviceClaim(p *corev1.Pod) {
	node, shared := p.Spec.NodeName, g.sharedDeviceClaims[p.Namespace]
	use := func(name string) {
		p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "devices", ResourceClaimName: &name}}
	}
	if node == "" && len(shared) > 0 && g.chance(30) {
		use(shared[0])
		g.sharedDeviceClaims[p.Namespace] = shared[1:]
		return
	}
	free := g.freeDevices[node]
	if node != "" && len(free) == 0 {
		return
	}
	c := &resourcev1.ResourceClaim{ObjectMeta: clustertest.Meta(p.Namespace + "/" + g.name("claim"))}
	if g.chance(50) {
		c.OwnerReferences = ownedBy(p)
	}
	g.add(c)
	use(c.Name)
	request := resourcev1.DeviceRequest{Name: "main", Exactly: &resourcev1.ExactDeviceRequest{
		DeviceClassName: oneOf(g, "any", "large"), AllocationMode: resourcev1.DeviceAllocationModeExactCount,
		Count: 1 + g.Int64N(2),
	}}
	switch {
	case node != "":
		g.freeDevices[node] = free[1:]
		g.sharedDeviceClaims[p.Namespace] = append(shared, c.Name)
		c.Finalizers = []string{resourcev1.Finalizer}
		c.Status.ReservedFor = []resourcev1.ResourceClaimConsumerReference{{Resource: "pods", Name: p.Name, UID: p.UID}}
		c.Status.Allocation = &resourcev1.AllocationResult{NodeSelector: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField,
				Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
		}}}}
		c.Status.Allocation.Devices.Results = []resourcev1.DeviceRequestAllocationResult{{
			Request: request.Name, Driver: deviceDriver, Pool: node, Device: free[0],
		}}
	case g.chance(25):
		request.Exactly, request.FirstAvailable = nil, []resourcev1.DeviceSubRequest{
			{Name: "two", DeviceClassName: "large", AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: 2},
			{Name: "one", DeviceClassName: "any", AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: 1},
		}
	case g.chance(30):
		c.Spec.Devices.Constraints = []resourcev1.DeviceConstraint{{
			MatchAttribute: new(resourcev1.FullyQualifiedName(deviceDriver + "/bus")),
		}}
	}
	c.Spec.Devices.Requests = []resourcev1.DeviceRequest{request}
}
