package rig

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// ForwardingNode adds a node whose kubelet serves port-forward, for any of its pods, to one loopback address that the
// test owns. Any other port is refused, as one that nothing listens on.
func (c *Cluster) ForwardingNode(name, address string) {
	c.t.Helper()
	kubelet := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { forward(w, r, address) }))
	c.t.Cleanup(kubelet.Close)
	n := Node(name, "1", "1Gi")
	n.Spec.Unschedulable = true
	n.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
	n.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(kubelet.Listener.Addr().(*net.TCPAddr).Port)
	c.Create(n)
}

// forward serves one connection: a stream for errors, and then one for data.
func forward(w http.ResponseWriter, r *http.Request, address string) {
	if _, err := httpstream.Handshake(r, w, []string{"portforward.k8s.io"}); err != nil {
		return
	}
	streams := make(chan httpstream.Stream, 2)
	conn := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(s httpstream.Stream, replied <-chan struct{}) error {
		go func() { <-replied; streams <- s }()
		return nil
	})
	if conn == nil {
		return
	}
	defer conn.Close()
	pair := map[string]httpstream.Stream{}
	for len(pair) < 2 {
		select {
		case s := <-streams:
			pair[s.Headers().Get(corev1.StreamType)] = s
		case <-conn.CloseChan():
			return
		}
	}
	data, faults := pair[corev1.StreamTypeData], pair[corev1.StreamTypeError]
	if net.JoinHostPort("127.0.0.1", data.Headers().Get(corev1.PortHeader)) != address {
		_, _ = io.WriteString(faults, "connection refused")
	} else if pod, err := new(net.Dialer).DialContext(r.Context(), "tcp", address); err != nil {
		_, _ = io.WriteString(faults, err.Error())
	} else {
		defer pod.Close()
		go func() { _, _ = io.Copy(pod, data) }()
		_, _ = io.Copy(data, pod)
	}
	_, _ = data.Close(), faults.Close()
	<-conn.CloseChan()
}
