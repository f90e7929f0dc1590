package kit

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/providerid"
)

// LiveNodes is [CheckDrained] for a cloud whose nodes may spell their provider IDs in another way, or have none.
type LiveNodes struct {
	joined    map[string]bool   // by the tail of the provider ID
	undrained map[string]string // their names, likewise
	// anonymous are the workers with no provider ID, by host name. Any may be the node of a machine that seems to have none.
	anonymous map[string]string
}

// ListNodes reads the cluster, which may be nil.
func ListNodes(ctx context.Context, c Cluster) (*LiveNodes, error) {
	nodes := &LiveNodes{joined: map[string]bool{}, undrained: map[string]string{}, anonymous: map[string]string{}}
	if c == nil {
		return nodes, nil
	}
	err := c.EachNode(ctx, func(o *corev1.Node) {
		n, id := cluster.NewNode(o), providerid.Parse(o.Spec.ProviderID).Tail()
		nodes.joined[id] = true
		if n.ProviderID == "" && !n.ControlPlane() {
			nodes.anonymous[providerid.ShortHost(n.Name)] = n.Name
		} else if n.Taint(cluster.HardTaint) == nil {
			nodes.undrained[id] = n.Name
		}
	})
	if err != nil {
		return nil, Fail(cluster.Retry, "listing the nodes: %v", err)
	}
	return nodes, nil
}

// InUse fails unless a machine is a node that is tainted for removal, or surely no node. Its host name may be unknown.
func (l *LiveNodes) InUse(providerID, hostname string) error {
	id := providerid.Parse(providerID).Tail()
	if name := l.undrained[id]; name != "" {
		return Fail(cluster.Retry, "its instance is the node %s, which has not been drained", name)
	}
	var suspect string
	for host, name := range l.anonymous {
		if hostname == "" || strings.EqualFold(host, hostname) {
			suspect = max(suspect, name)
		}
	}
	if suspect != "" && !l.joined[id] {
		return Fail(cluster.Retry, "instance %s may be the node %s, which has no provider ID", id, suspect)
	}
	return nil
}
