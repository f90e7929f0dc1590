package fit

import (
	"cmp"
	"encoding/binary"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// hasRoom checks only the resources that are asked for, so a node that is overcommitted in another still passes.
func hasRoom(n *node, want *cluster.Resources) bool {
	free := &n.free
	if free.Pods < 1 || want.CPU > max(free.CPU, 0) || want.Memory > max(free.Memory, 0) ||
		want.Ephemeral > max(free.Ephemeral, 0) {
		return false
	}
	for _, s := range want.Scalars {
		if s.Value > free.Get(s.Name) {
			return false
		}
	}
	return true
}

// wantsOf returns what the class needs from the node's allocatable resources, as opposed to its devices.
func (r *rules) wantsOf(n *node) *cluster.Resources {
	wants := &r.wants
	for _, b := range r.backed {
		if n.def.Allocatable.Get(b.Name) > 0 {
			wants = new(wants.Plus(cluster.Resources{Scalars: []cluster.Scalar{b.Scalar}}, 1))
		}
	}
	return wants
}

// roomy is the sieve of the nodes that have room for a request.
func (e *Engine) roomy(want *cluster.Resources) *sieve {
	key := appendResources(append(make([]byte, 0, 128), "room"...), want)
	return e.sieve(key, &e.loaded, func() func(*node) bool {
		return func(n *node) bool { return hasRoom(n, want) }
	})
}

func appendResources(key []byte, r *cluster.Resources) []byte {
	for name, value := range r.All {
		key = binary.AppendVarint(appendKey(key, string(name)), value)
	}
	return appendKey(key)
}

// portClash returns a pod on the node that holds one of the ports, and that port.
func portClash(want []corev1.ContainerPort, n *node) (*cluster.Pod, corev1.ContainerPort) {
	for _, port := range want {
		for _, p := range n.pods {
			if slices.ContainsFunc(p.Ports, func(held corev1.ContainerPort) bool { return samePort(port, held) }) {
				return p, port
			}
		}
	}
	return nil, corev1.ContainerPort{}
}

func samePort(a, b corev1.ContainerPort) bool {
	const anyIP = "0.0.0.0"
	if a.HostPort != b.HostPort || cmp.Or(a.Protocol, corev1.ProtocolTCP) != cmp.Or(b.Protocol, corev1.ProtocolTCP) {
		return false
	}
	ipA, ipB := cmp.Or(a.HostIP, anyIP), cmp.Or(b.HostIP, anyIP)
	return ipA == ipB || ipA == anyIP || ipB == anyIP
}
