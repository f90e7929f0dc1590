package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
)

// maxForwarded is the size of the largest reply that is taken from a pod.
const maxForwarded = 32 << 20

// GetFromPod makes one GET of a port on a pod's loopback, by port-forward, and returns the status and the body.
func GetFromPod(ctx context.Context, cfg *rest.Config, pod *corev1.Pod, port, path string) (int, []byte, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// client-go only logs why the kubelet could not connect. We end the request with that as its error.
	logger := funcr.NewJSON(func(entry string) {
		var logged struct{ Error string }
		if json.Unmarshal([]byte(entry), &logged) == nil && logged.Error != "" {
			cancel(fmt.Errorf("%.1000s", logged.Error))
		}
	}, funcr.Options{})
	local, err := forward(logr.NewContext(ctx, logger), cfg, pod, port)
	if err != nil {
		return 0, nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet,
		fmt.Sprintf("http://127.0.0.1:%d%s", local, path), nil)
	if err != nil {
		return 0, nil, err
	}
	// A bare transport uses no proxy and follows no redirect.
	transport := &http.Transport{DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, nil, cmp.Or(context.Cause(ctx), err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxForwarded))
	return response.StatusCode, body, err
}

// forward connects a free port on our loopback to a pod's port until the context ends, and returns its number.
func forward(ctx context.Context, cfg *rest.Config, pod *corev1.Pod, port string) (uint16, error) {
	client, err := kubernetes.NewForConfig(cfg)
	if err != nil {
		return 0, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(cfg)
	if err != nil {
		return 0, err
	}
	target := client.CoreV1().RESTClient().Post().
		Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("portforward").URL()
	dialer := spdy.NewDialer(upgrader, &http.Client{Transport: transport}, http.MethodPost, target)
	ready := make(chan struct{})
	forwarder, err := portforward.NewOnAddressesWithContext(
		ctx, dialer, []string{"127.0.0.1"}, []string{":" + port}, ready, io.Discard, io.Discard)
	if err != nil {
		return 0, err
	}
	ended := make(chan error, 1)
	go func() { ended <- forwarder.ForwardPorts() }()
	select {
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	case err := <-ended:
		return 0, cmp.Or(err, context.Cause(ctx))
	case <-ready:
	}
	ports, err := forwarder.GetPorts()
	if err != nil {
		return 0, err
	}
	return ports[0].Local, nil
}
