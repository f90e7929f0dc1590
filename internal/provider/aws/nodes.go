package aws

import (
	"context"
	"path"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// liveNodes is the last check before a termination. kit.CheckDrained will not do, since a group lists no host names.
type liveNodes struct {
	joined    map[string]bool   // by instance ID, since some kubelets leave the zone out of the provider ID
	undrained map[string]string // their names, likewise
	// anonymous is a worker with no provider ID, and so possibly the node of any instance that seems to have none.
	anonymous string
}

func (p *Provider) listNodes(ctx context.Context) (*liveNodes, error) {
	nodes := &liveNodes{joined: map[string]bool{}, undrained: map[string]string{}}
	if p.cluster == nil {
		return nodes, nil
	}
	err := p.cluster.EachNode(ctx, func(o *corev1.Node) {
		n, id := cluster.NewNode(o), path.Base(o.Spec.ProviderID)
		nodes.joined[id] = true
		if n.ProviderID == "" && !n.ControlPlane() {
			nodes.anonymous = n.Name
		} else if n.Taint(cluster.HardTaint) == nil {
			nodes.undrained[id] = n.Name
		}
	})
	if err != nil {
		return nil, kit.Fail(cluster.Retry, "listing the nodes: %v", err)
	}
	return nodes, nil
}

// inUse fails unless the instance is a node that is tainted for removal, or surely no node.
func (l *liveNodes) inUse(id string) error {
	switch {
	case l.undrained[id] != "":
		return kit.Fail(cluster.Retry, "its instance is the node %s, which has not been drained", l.undrained[id])
	case !l.joined[id] && l.anonymous != "":
		return kit.Fail(cluster.Retry, "instance %s may be the node %s, which has no provider ID", id, l.anonymous)
	}
	return nil
}
