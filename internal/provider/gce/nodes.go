package gce

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// Nodes returns the provider IDs of the cluster's nodes: all of them, or those that someone else has cordoned.
type Nodes func(ctx context.Context, cordoned bool) ([]string, error)

// NodesOf answers from nodes that have been read already.
func NodesOf(nodes []*cluster.Node) Nodes {
	return func(_ context.Context, cordoned bool) (ids []string, _ error) {
		for _, n := range nodes {
			if !cordoned || cordonedByOthers(n) {
				ids = append(ids, n.ProviderID)
			}
		}
		return ids, nil
	}
}

// LiveNodes asks the API server, a page at a time.
func LiveNodes(client corev1client.NodeInterface) Nodes {
	return func(ctx context.Context, cordoned bool) (ids []string, _ error) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		options := metav1.ListOptions{Limit: 250}
		if cordoned {
			options.FieldSelector = "spec.unschedulable=true"
		}
		for {
			page, err := client.List(ctx, options)
			if err != nil {
				return nil, &cluster.Failure{Kind: cluster.Retry, Message: fmt.Sprint("listing nodes: ", err)}
			}
			for i := range page.Items {
				if n := &page.Items[i]; !cordoned || cordonedByOthers(cluster.NewNode(n)) {
					ids = append(ids, n.Spec.ProviderID)
				}
			}
			options.Continue = page.Continue
			if page.Continue == "" {
				return ids, nil
			}
		}
	}
}

func cordonedByOthers(n *cluster.Node) bool {
	return n.Unschedulable && n.Taint(cluster.HardTaint) == nil
}

// noteUpgrades keeps out of the way of GKE, which tells a self-hosted autoscaler nothing. In a blue-green upgrade a
// pool has two groups in a zone, and all the nodes of one are cordoned. In a surge upgrade a group has machines of two
// templates, and an old one is cordoned. Either way the new nodes are empty, and needed.
func (r *refresh) noteUpgrades(ctx context.Context, migs []*mig, groups []*cluster.Group) {
	cordoned := sets.Set[string](nil)
	isCordoned := func(vm member) bool {
		if cordoned == nil {
			// With nodes unreadable the planner halts, so there is nothing to guard.
			ids, _ := r.cordoned.Get(r.pace.nodes, func() ([]string, error) { return r.Nodes(ctx, true) })
			cordoned = sets.New(ids...)
		}
		return cordoned.Has(vm.ProviderID)
	}
	pools := map[ref][]int{}
	for i, m := range migs {
		pool := ref{m.ref.place, m.ref.name} // without its template, it may be a pool for all we know
		if m.template != nil {
			pool.name = m.template.labels[poolLabel]
		}
		if pool.name != "" {
			pools[pool] = append(pools[pool], i)
		}
	}
	for pool, indexes := range pools {
		for _, i := range indexes {
			m := migs[i]
			running := slices.DeleteFunc(slices.Clone(m.members), func(vm member) bool { return vm.State != cluster.Running })
			allCordoned := func() bool {
				return len(running) > 0 && !slices.ContainsFunc(running, func(vm member) bool { return !isCordoned(vm) })
			}
			switch {
			case len(indexes) > 1 && allCordoned():
				why := kit.Finding(ReasonPoolUpgrading, "wait for the upgrade to end, or uncordon a node",
					"every node of %s is cordoned and pool %s has another group in %s, as in a blue-green upgrade", m.ref.name,
					pool.name, pool.zone)
				groups[i].NoGrow = why
				for _, j := range indexes {
					groups[j].NoShrink = why
				}
			case slices.ContainsFunc(running, func(vm member) bool { return m.outdated(vm) && isCordoned(vm) }):
				groups[i].NoShrink = kit.Finding(ReasonPoolUpgrading, "wait for the upgrade to end, or uncordon that node",
					"a node of pool %s is cordoned and of an older template, as in a surge upgrade", pool.name)
			}
		}
	}
}
