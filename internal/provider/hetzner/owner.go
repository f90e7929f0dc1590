package hetzner

import (
	"context"
	"maps"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

const (
	// ownerLabel holds the ID of a server's cluster. The pool label names no cluster, and networks can be shared.
	ownerLabel = "bellows.io/cluster"
	// witnessLabel holds the UID of a node that was at work in the server's cluster. A cluster that is restored from
	// etcd has the original's ID, but none of the original's kubelets reports to it.
	witnessLabel = "bellows.io/witness"
	// labelsPerRound keeps the first minutes in a large cluster from using up the project's requests.
	labelsPerRound = 20
)

// identity tells this cluster's servers from others. Without a Cluster, it is zero and claims none.
type identity struct {
	kit.Identity

	// standing is what the nodes have shown of each server, by its ID.
	standing map[int64]standing
	// witnesses are the UIDs of the nodes that have been shown to be this cluster's.
	witnesses sets.Set[string]
}

// made reports whether a server has the cluster ID that we give to new ones.
func (i *identity) made(s server) bool { return i.Made(s.owner) }

// labelled reports whether a server's labels show it to be this cluster's. One that was made while the cluster had no
// node has no witness, and gets one when it joins.
func (i *identity) labelled(s server) bool {
	return i.Owner != "" && i.made(s) && (s.witness == "" || i.witnesses.Has(s.witness))
}

func (i *identity) member(s server) bool { return i.standing[s.id] >= readyNode }

func (i *identity) ours(s server) bool { return i.labelled(s) || i.member(s) }

// theirs reports whether a server has labels that are not ours. One with none, as cluster-autoscaler makes them, is
// neither ours nor theirs until it is a node.
func (i *identity) theirs(s server) bool { return i.Owner != "" && s.owner != "" && !i.ours(s) }

// ownLabels are the labels that show a server to be this cluster's. It needs the lock.
func (p *Provider) ownLabels() labels.Set {
	own := labels.Set{ownerLabel: p.identity.Owner, witnessLabel: p.nodes.witness}
	maps.DeleteFunc(own, func(_, value string) bool { return value == "" })
	return own
}

// wrongCluster reports whether the pools seem to serve another cluster than the one that we see, as with a wrong kube
// context: they have running servers, and yet neither those nor our oldest node are both ours and in the project's
// network. A server that we made may then be at work in that other cluster. It needs the lock.
func (p *Provider) wrongCluster() bool {
	inProject := p.oldestNode != nil && !p.otherNetwork(*p.oldestNode)
	if inProject || !p.nodes.exist {
		return false
	}
	strangers := false
	for _, s := range p.servers {
		if p.identity.member(s) {
			return false
		}
		strangers = strangers || p.recipes[s.pool] != nil && s.status == hcloud.ServerStatusRunning && !p.identity.ours(s)
	}
	return strangers
}

// keep says why a server must not be deleted, whatever proof the caller has. It needs the lock.
func (p *Provider) keep(s server, wrongCluster bool) *cluster.Finding {
	switch {
	case p.identity.theirs(s) && p.identity.Unread != nil:
		return kit.Finding(kit.ReasonClusterIDUnknown, kit.FixClusterID, "server %s is not known to be this cluster's", s.name)
	case !p.identity.ours(s) && (p.identity.made(s) && s.witness != "" || p.identity.standing[s.id] == mayBeCopy):
		return kit.Finding(ReasonOtherOwner, "if it is this cluster's, delete the server by hand",
			"server %s has not been seen at work here, and may belong to a cluster that this one was copied from", s.name)
	case p.identity.theirs(s):
		return kit.Finding(ReasonOtherOwner,
			"give each cluster's pools names of their own or, if it is this cluster's, take that label off the server",
			"server %s has the label %s=%s, and this cluster is %s", s.name, ownerLabel, s.owner, p.identity.Owner)
	case wrongCluster && p.identity.made(s) && s.status == hcloud.ServerStatusRunning:
		return kit.Finding(ReasonOtherOwner, "check the kube context and the pool's user data, and delete the server by hand",
			"server %s may have joined another cluster: the pools have other servers, and none is a node here", s.name)
	case s.protected:
		return kit.Finding(ReasonProtected, "hcloud server disable-protection "+s.name+" delete rebuild",
			"server %s has delete protection", s.name)
	}
	return nil
}

// labelMembers keeps our labels on the pools' servers that are shown to be this cluster's, so that the proof outlasts
// their nodes, their witness and this process.
func (p *Provider) labelMembers(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.toLabel:
		}
		own, ids := p.unlabelled()
		for _, id := range ids[:min(len(ids), labelsPerRound)] {
			if err := p.label(ctx, id, own); err != nil {
				klog.FromContext(ctx).V(2).Info("A server is not labelled yet", "err", p.failure("labelling it", err))
			}
		}
	}
}

func (p *Provider) unlabelled() (own labels.Set, ids []int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.identity.Known() {
		return nil, nil
	}
	for id, s := range p.servers {
		proven := p.identity.labelled(s) || p.identity.standing[id] == provenNode
		needsWitness := p.nodes.witness != "" && !p.nodes.atWork.Has(s.witness)
		if proven && (s.owner != p.identity.Owner || needsWitness) && p.recipes[s.pool] != nil && !s.deleting() {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return p.ownLabels(), ids
}

// label reads the server first, since an update replaces all of its labels.
func (p *Provider) label(ctx context.Context, id int64, own labels.Set) error {
	s, _, err := p.api.Server.GetByID(ctx, id)
	if err != nil || s == nil {
		return err
	}
	_, _, err = p.api.Server.Update(ctx, s, hcloud.ServerUpdateOpts{Labels: labels.Merge(s.Labels, own)})
	return err
}
