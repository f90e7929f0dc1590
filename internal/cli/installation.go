package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/internal/kube"
)

const namespaceHelp = "Bellows' own --namespace (default: where it leads or last led, or else kube-system)"

// installation is the controller that a command is about. Where it has left no status, only its Namespace is set.
type installation struct {
	kube.Installation

	config *rest.Config
	client kubernetes.Interface
	// elsewhere holds the other namespaces in which a Bellows leads.
	elsewhere []string
	// unseen says why the user cannot see its status, if that is so.
	unseen error
}

// findInstallation returns the one in a namespace or, for "", the one that leads. If none does, it is the last that did.
func findInstallation(ctx context.Context, cfg *rest.Config, namespace string) (*installation, error) {
	_, err := kube.ServerVersion(ctx, cfg)
	if err != nil {
		return nil, err
	}
	client, err := kubernetes.NewForConfig(cfg)
	if err != nil {
		return nil, fmt.Errorf("setting up the API client: %w", err)
	}
	in := &installation{config: cfg, client: client}
	return in, in.choose(ctx, namespace)
}

func (in *installation) choose(ctx context.Context, namespace string) error {
	in.Namespace = cmp.Or(namespace, metav1.NamespaceSystem)
	found, err := kube.Installations(ctx, in.client, "", time.Now())
	if err != nil { // one who may not list ConfigMaps everywhere may still do so in one namespace
		found, in.unseen = kube.Installations(ctx, in.client, in.Namespace, time.Now())
	}
	chosen := slices.IndexFunc(found, func(f kube.Installation) bool { return namespace == "" || f.Namespace == namespace })
	if chosen >= 0 {
		in.Installation = found[chosen]
	}
	for _, f := range found {
		if f.Live && f.Namespace != in.Namespace && !slices.Contains(in.elsewhere, f.Namespace) {
			in.elsewhere = append(in.elsewhere, f.Namespace)
		}
	}
	if namespace == "" && len(in.elsewhere) > 0 {
		all := slices.Sorted(slices.Values(append(in.elsewhere, in.Namespace)))
		return fmt.Errorf("a Bellows leads in each of the namespaces %s: choose one with --namespace",
			strings.Join(all, ", "))
	}
	return nil
}
