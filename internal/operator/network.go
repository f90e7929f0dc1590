package operator

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// networkPolicies fence in the autoscaler's pod. The ports are OpenShift's, so elsewhere they would cut it off. The
// last policy opens the way to a Prometheus behind a Route.
func networkPolicies(d *appsv1.Deployment) (always []client.Object, prometheus client.Object) {
	policy := func(suffix string, types ...networkingv1.PolicyType) *networkingv1.NetworkPolicy {
		return &networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: d.Name + suffix},
			Spec: networkingv1.NetworkPolicySpec{PodSelector: *d.Spec.Selector, PolicyTypes: types}}
	}
	port := func(protocol corev1.Protocol, number int32) networkingv1.NetworkPolicyPort {
		return networkingv1.NetworkPolicyPort{Protocol: &protocol, Port: new(intstr.FromInt32(number))}
	}
	egress := func(to string, ports ...networkingv1.NetworkPolicyPort) client.Object {
		p := policy("-allow-egress-to-"+to, networkingv1.PolicyTypeEgress)
		p.Spec.Egress = []networkingv1.NetworkPolicyEgressRule{{Ports: ports}}
		return p
	}
	metrics := policy("-allow-ingress-to-metrics", networkingv1.PolicyTypeIngress)
	metrics.Spec.Ingress = []networkingv1.NetworkPolicyIngressRule{{Ports: []networkingv1.NetworkPolicyPort{
		port(corev1.ProtocolTCP, d.Spec.Template.Spec.Containers[0].Ports[0].ContainerPort),
	}}}
	return []client.Object{
		egress("dns", port(corev1.ProtocolUDP, 5353), port(corev1.ProtocolTCP, 5353)),
		egress("api-server", port(corev1.ProtocolTCP, 6443)),
		metrics,
		policy("-default-deny", networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress),
	}, egress("prometheus", port(corev1.ProtocolTCP, 443))
}
