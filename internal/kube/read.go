package kube

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/rbac"
)

// Read lists the cluster once and writes nothing. A kind that is forbidden is marked so in the Store, except that
// there is no doing without nodes and pods. The Setup says which kinds are read. Any tap is shown each change, one at
// a time.
func Read(ctx context.Context, cfg *rest.Config, setup rbac.Setup, tap func(cluster.Delta)) (*cluster.Store, error) {
	version, err := ServerVersion(ctx, cfg)
	if err != nil {
		return nil, err
	}
	store := cluster.NewStore(setup.Namespace)
	store.Apply(cluster.VersionSeen{Version: version})
	var mu sync.Mutex
	all, err := sources(cfg, rbac.Needs(setup), func(d cluster.Delta) {
		mu.Lock()
		defer mu.Unlock()
		store.Apply(d)
		if tap != nil {
			tap(d)
		}
	})
	if err != nil {
		return nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, s := range all {
		group.Go(func() error { return s.read(ctx) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return store, nil
}

func (s *source) read(ctx context.Context) error {
	_, err := s.list(ctx)
	if expired(err) {
		_, err = s.list(ctx)
	}
	switch {
	case err == nil:
	case s.permission.Feature == rbac.Gangs && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err):
		s.emit(cluster.Unreadable{Kind: s.permission.Kind, Access: cluster.Loading}) // another project's CRD is broken
	case s.permission.Kind == cluster.Nodes || s.permission.Kind == cluster.Pods,
		!apierrors.IsNotFound(err) && !apierrors.IsForbidden(err):
		return fmt.Errorf("listing %s: %w", s.permission.Kind, err)
	case apierrors.IsForbidden(err) && s.served(ctx):
		s.emit(cluster.Unreadable{Kind: s.permission.Kind, Access: cluster.Forbidden})
	default:
		s.emit(cluster.Unreadable{Kind: s.permission.Kind, Access: cluster.Unserved})
	}
	return nil
}
