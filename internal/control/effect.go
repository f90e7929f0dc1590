package control

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/mark"
	"github.com/bellows-autoscaler/bellows/internal/provider"
)

// effect is the only kind of Effect, and result the Event that it yields: a function for Step to call.
type (
	effect func(context.Context, API, provider.Provider) Event
	result func()
)

func (e effect) Do(ctx context.Context, api API, p provider.Provider) Event { return e(ctx, api, p) }
func (result) event()                                                       {}

// start issues work as an Effect, and has a later Step call then with what it returned. Work runs on another
// goroutine, so it may use only values that never change; then may use anything.
func start[T any](c *Controller, work func(context.Context, API, provider.Provider) (T, error), then func(T, error)) {
	c.out.Effects = append(c.out.Effects, effect(func(ctx context.Context, api API, p provider.Provider) Event {
		v, err := work(ctx, api, p)
		return result(func() { then(v, err) })
	}))
}

// editNode issues mark.Update as an Effect.
func (c *Controller) editNode(name string, uid types.UID, edit func(*corev1.Node) error, then func(error)) {
	start(c, func(ctx context.Context, api API, _ provider.Provider) (*corev1.Node, error) {
		return mark.Update(ctx, api, name, uid, edit)
	}, func(n *corev1.Node, err error) {
		c.sawNode(n)
		then(err)
	})
}

// sawNode lays a Node from a live call over the watch's.
func (c *Controller) sawNode(n *corev1.Node) {
	if n != nil {
		c.apply(cluster.Put{Object: n})
	}
}

// failureOf reads a provider's error. It returns nil for none.
func failureOf(err error) *cluster.Failure {
	var f *cluster.Failure
	if err == nil || errors.As(err, &f) {
		return f
	}
	return &cluster.Failure{Kind: cluster.Unclear, Message: err.Error()}
}
