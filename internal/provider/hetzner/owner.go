package hetzner

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

const (
	// ownerLabel holds the ID of a server's cluster. The pool label names no cluster, and networks can be shared.
	ownerLabel = "bellows.io/cluster"
	// labelsPerRound keeps the first minutes in a large cluster from using up the project's requests.
	labelsPerRound = 20
	clusterTimeout = 10 * time.Second
)

// identity tells this cluster's servers from others. Without a Cluster, it is zero and claims none.
type identity struct {
	kit.Identity

	// members are the IDs of the servers that have been seen as ready nodes.
	members map[int64]bool
}

// made reports whether a server has the label that we give to new ones.
func (i *identity) made(s server) bool { return i.Made(s.owner) }

func (i *identity) ours(s server) bool { return i.Owner != "" && i.made(s) || i.members[s.id] }

// theirs reports whether a server is shown to be another cluster's. One with no label, as cluster-autoscaler makes
// them, is neither ours nor theirs until it is a node.
func (i *identity) theirs(s server) bool { return i.Owner != "" && s.owner != "" && !i.ours(s) }

// nodeFacts is what the latest reading of the cluster's nodes showed.
type nodeFacts struct {
	exist bool
	// oldest is the ID of the oldest node's server, among the nodes that name one.
	oldest int64
	// zoneless says that the cloud controller manager gives nodes no zone label.
	zoneless bool
}

func (p *Provider) readCluster(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	return cmp.Or(p.readID(ctx), p.readNodes(ctx))
}

func (p *Provider) readID(ctx context.Context) error {
	id, err := p.Cluster.ID(ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.identity.Observe(id, err)
	return err
}

func (p *Provider) readNodes(ctx context.Context) error {
	var facts nodeFacts
	var oldest time.Time
	var ready []int64
	var regions, zones bool
	err := p.Cluster.EachNode(ctx, func(o *corev1.Node) {
		facts.exist = true
		digits, found := strings.CutPrefix(o.Spec.ProviderID, "hcloud://")
		id, err := strconv.ParseInt(digits, 10, 64)
		if !found || err != nil {
			return
		}
		n := cluster.NewNode(o)
		regions = regions || n.Labels[corev1.LabelTopologyRegion] != ""
		zones = zones || n.Labels[corev1.LabelTopologyZone] != ""
		if n.Unready != "" { // it may be a mere copy, restored from another cluster's backup
			return
		}
		ready = append(ready, id)
		if facts.oldest == 0 || n.Created.Before(oldest) {
			facts.oldest, oldest = id, n.Created
		}
	})
	if err != nil {
		return err
	}
	facts.zoneless = regions && !zones
	p.mu.Lock()
	defer p.mu.Unlock()
	p.recipesWrong = p.recipesWrong || facts.zoneless != p.nodes.zoneless
	p.nodes, p.labelsDue = facts, true
	maps.DeleteFunc(p.identity.members, func(id int64, _ bool) bool { return p.servers[id].id == 0 })
	for _, id := range ready {
		p.identity.members[id] = true
	}
	return nil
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
		if p.identity.members[s.id] {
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

// labelMembers gives our label to the pools' servers that are nodes here, so that the proof outlasts both the node and
// this process.
func (p *Provider) labelMembers(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.toLabel:
		}
		owner, ids := p.unlabelled()
		for _, id := range ids[:min(len(ids), labelsPerRound)] {
			if err := p.label(ctx, id, owner); err != nil {
				klog.FromContext(ctx).V(2).Info("A server is not labelled yet", "err", p.failure("labelling it", err))
			}
		}
	}
}

func (p *Provider) unlabelled() (owner string, ids []int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.identity.Known() {
		return "", nil
	}
	owner = p.identity.Owner
	for id, s := range p.servers {
		if p.identity.ours(s) && s.owner != owner && p.recipes[s.pool] != nil && !s.deleting() {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return owner, ids
}

// label reads the server first, since an update replaces all of its labels.
func (p *Provider) label(ctx context.Context, id int64, owner string) error {
	s, _, err := p.api.Server.GetByID(ctx, id)
	if err != nil || s == nil {
		return err
	}
	update := hcloud.ServerUpdateOpts{Labels: labels.Merge(s.Labels, labels.Set{ownerLabel: owner})}
	_, _, err = p.api.Server.Update(ctx, s, update)
	return err
}
