package kube

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport/spdy"
)

// Leader finds the pod that holds a Lease.
func Leader(ctx context.Context, client kubernetes.Interface, namespace, name string) (*corev1.Pod, error) {
	lease, err := client.CoordinationV1().Leases(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading the Lease in namespace %s: %w", namespace, err)
	}
	if lease.Spec.HolderIdentity == nil || *lease.Spec.HolderIdentity == "" {
		return nil, fmt.Errorf("nothing holds the Lease %s/%s", namespace, name)
	}
	host, _, ours := strings.Cut(strings.ToLower(*lease.Spec.HolderIdentity), "_")
	if !ours {
		return nil, fmt.Errorf("the holder of the Lease %s/%s, %s, is not Bellows", namespace, name, host)
	}
	pods := client.CoreV1().Pods(namespace)
	if pod, err := pods.Get(ctx, host, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return pod, err
	}
	// A pod on its host's network has its node's name.
	list, err := pods.List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", host).String()})
	if err != nil {
		return nil, err
	}
	for i := range list.Items {
		if p := &list.Items[i]; p.Spec.HostNetwork && p.Status.Phase == corev1.PodRunning && slices.ContainsFunc(p.Spec.Containers, runsBellows) {
			return p, nil
		}
	}
	return nil, fmt.Errorf("the holder of the Lease %s/%s, %s, is no pod in that namespace", namespace, name, host)
}

func runsBellows(c corev1.Container) bool {
	return strings.Contains(c.Image, "bellows") || c.Name == "bellows" || c.Name == "cluster-autoscaler"
}

const (
	portForwardProtocol = "portforward.k8s.io"
	maxForwarded        = 32 << 20
)

// GetFromPod makes one GET of a port on a pod's loopback, by port-forward, and returns the status and the body.
func GetFromPod(ctx context.Context, cfg *rest.Config, pod *corev1.Pod, port, path string) (int, []byte, error) {
	client, err := kubernetes.NewForConfig(cfg)
	if err != nil {
		return 0, nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(cfg)
	if err != nil {
		return 0, nil, err
	}
	target := client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("portforward").URL()
	upgrade, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), nil)
	if err != nil {
		return 0, nil, err
	}
	type reply struct {
		status int
		body   []byte
		err    error
	}
	// The upgrade does not heed the context once it has connected.
	done := make(chan reply, 1)
	go func() {
		var r reply
		defer func() { done <- r }()
		conn, _, err := spdy.NegotiateStreaming(upgrader, &http.Client{Transport: transport}, upgrade, portForwardProtocol)
		if r.err = err; err != nil {
			return
		}
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		r.status, r.body, r.err = exchange(ctx, path, func(kind string) (io.ReadWriter, error) {
			header := http.Header{}
			header.Set(corev1.StreamType, kind)
			header.Set(corev1.PortHeader, port)
			header.Set(corev1.PortForwardRequestIDHeader, "0")
			return conn.CreateStream(header)
		})
	}()
	select {
	case r := <-done:
		return r.status, r.body, r.err
	case <-ctx.Done():
		return 0, nil, ctx.Err()
	}
}

// exchange speaks HTTP over one stream. On a second, the kubelet says why it could not connect.
func exchange(ctx context.Context, path string, open func(kind string) (io.ReadWriter, error)) (int, []byte, error) {
	faults, err := open(corev1.StreamTypeError)
	if err != nil {
		return 0, nil, err
	}
	fault := make(chan string, 1)
	go func() {
		text, _ := io.ReadAll(io.LimitReader(faults, 1024))
		fault <- string(text)
	}()
	data, err := open(corev1.StreamTypeData)
	if err != nil {
		return 0, nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost"+path, nil)
	if err != nil {
		return 0, nil, err
	}
	request.Close = true
	sendErr := request.Write(data)
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(data, maxForwarded)), request)
	if err != nil {
		select {
		case text := <-fault:
			if text != "" {
				return 0, nil, errors.New(text)
			}
		case <-time.After(time.Second):
		}
		return 0, nil, errors.Join(sendErr, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return response.StatusCode, body, err
}
