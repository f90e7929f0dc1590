// Package kube is a live cluster: the watches that feed the model, the writes that effects make, the Lease, events,
// the status ConfigMap and the check of our own permissions.
package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"time"

	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

const (
	oldestServer cluster.Version = 29
	// callTimeout bounds a request for one object.
	callTimeout = 10 * time.Second
)

// Config finds the cluster as cluster-autoscaler does: a kubeconfig file, else a server's URL, else the pod's own
// cluster. Outside a pod it falls back on kubectl's rules.
func Config(kubeconfig, server string) (*rest.Config, error) {
	if kubeconfig == "" {
		if server != "" {
			return &rest.Config{Host: server}, nil
		}
		if cfg, err := rest.InClusterConfig(); !errors.Is(err, rest.ErrNotInCluster) {
			return cfg, err
		}
	}
	return UserConfig(kubeconfig, "")
}

// UserConfig finds the cluster as kubectl does. Either argument may be empty.
func UserConfig(kubeconfig, context string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: context}
	cfg, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
	switch {
	case clientcmd.IsEmptyConfig(err):
		return nil, errors.New("no cluster is configured: give --kubeconfig or set KUBECONFIG")
	case err != nil:
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	return cfg, nil
}

// ServerVersion makes first contact, and warns of a server that is too old.
func ServerVersion(ctx context.Context, cfg *rest.Config) (cluster.Version, error) {
	client, err := kubernetes.NewForConfig(cfg)
	if err != nil {
		return 0, fmt.Errorf("setting up the API client: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// client-go would log some of the errors that we return.
	quiet := klog.NewContext(ctx, klog.Logger{})
	result := client.CoreV1().RESTClient().Get().AbsPath("/version").SetHeader("Accept",
		"application/json").MaxRetries(0).Do(quiet)
	if err := result.Error(); err != nil {
		if u, ok := errors.AsType[*url.Error](err); ok {
			err = u.Err
		}
		return 0, fmt.Errorf("cannot reach the API server at %s: %w", cfg.Host, err)
	}
	body, _ := result.Raw()
	var info version.Info
	if err := json.Unmarshal(body, &info); err != nil {
		return 0, fmt.Errorf("%s is not a Kubernetes API server: reading its version: %w", cfg.Host, err)
	}
	parsed, err := utilversion.ParseGeneric(info.GitVersion)
	if err != nil {
		return 0, fmt.Errorf("%s is not a Kubernetes API server: reading its version: %w", cfg.Host, err)
	}
	v := cluster.Version(parsed.Minor())
	if v < oldestServer {
		klog.FromContext(ctx).Info("Warning: the API server is older than Bellows supports",
			"version", info.GitVersion, "oldest", fmt.Sprintf("1.%d", oldestServer))
	}
	return v, nil
}

// sleep reports whether the time passed before the context ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// trouble logs a fault that repeats once, and its end.
type trouble struct{ active bool }

func (t *trouble) note(ctx context.Context, err error, failing, recovered string, pairs ...any) {
	switch log := klog.FromContext(ctx); {
	case ctx.Err() != nil:
	case err != nil && !t.active:
		log.Error(err, failing, pairs...)
	case err == nil && t.active:
		log.Info(recovered, pairs...)
	}
	t.active = err != nil
}
