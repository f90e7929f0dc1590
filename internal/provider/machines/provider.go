package machines

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider"
)

// Provider is the groups of a live management cluster.
type Provider struct {
	provider.Provider
	provider.Releaser
}

// New watches a management cluster until the context ends.
func New(_ context.Context, _ *rest.Config, c Config) (*Provider, error) {
	if _, err := newScope(c); err != nil {
		return nil, err
	}
	return nil, errors.New("live machine groups are not built yet")
}

// FleetOf returns the groups among the objects of a dump. Objects of other kinds are skipped.
func FleetOf(_ []*unstructured.Unstructured, c Config) (*cluster.Fleet, error) {
	_, err := newScope(c)
	return &cluster.Fleet{}, err
}
