package operator

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bellows-autoscaler/bellows/internal/operator/api"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// sweepTime outlasts a pod that goes on tainting until it sees a new policy or is replaced.
const sweepTime = 5 * time.Minute

// sweepLoadTaints takes the soft taints by load off the nodes once no operand keeps them current. It lists the nodes
// only for a while after that, and after its own start.
func (p *pass) sweepLoadTaints(ctx context.Context, wish *api.Descheduling) error {
	o, kept := p.operator, wish != nil && wish.TaintsNodes()
	if kept || o.tainted.IsZero() {
		o.tainted = time.Now()
	}
	if kept || time.Since(o.tainted) > sweepTime {
		return nil
	}
	var nodes corev1.NodeList
	errs := []error{o.client.List(ctx, &nodes)}
	for i := range nodes.Items {
		n := &nodes.Items[i]
		if taints, changed := policy.Underused.Taint(n.Spec.Taints); changed {
			n.Spec.Taints = taints
			errs = append(errs, client.IgnoreNotFound(o.client.Update(ctx, n)))
		}
	}
	err := errors.Join(errs...)
	if err != nil {
		o.tainted = time.Now()
	}
	return err
}
