package hetzner

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

const (
	clusterTimeout = 10 * time.Second
	// heartbeatLife is twice the kubelet's nodeStatusReportFrequency. A Node that is restored from a backup stays Ready
	// for the first minute, but with the heartbeat of the backup's time.
	heartbeatLife = 10 * time.Minute
)

// standing is what a Node shows of its server. A Node alone proves nothing, since a restored cluster has copies.
type standing int

const (
	noNode     standing = iota
	mayBeCopy           // its Node has not been seen at work here
	readyNode           // its Node is Ready, with an old heartbeat; this holds only while it stays Ready
	provenNode          // its kubelet has reported to this cluster; this outlasts the Node
)

// nodeFacts is what the latest reading of the cluster's nodes showed.
type nodeFacts struct {
	exist bool
	// oldest is the ID of the oldest ready node's server, among the nodes that name one.
	oldest int64
	// zoneless says that the cloud controller manager gives nodes no zone label.
	zoneless bool
	// atWork has the UIDs of the ready nodes with a recent heartbeat. The witness is the oldest of them.
	atWork  sets.Set[string]
	witness string
}

// listedNode is what is read of a Node.
type listedNode struct {
	uid                string
	server             int64 // zero if it names none
	created, heartbeat time.Time
	ready              bool
	region, zone       bool // whether it has the label
}

func listNode(o *corev1.Node) listedNode {
	n := listedNode{uid: string(o.UID), created: o.CreationTimestamp.Time, ready: cluster.WhyUnready(o) == ""}
	for _, c := range o.Status.Conditions {
		if c.Type == corev1.NodeReady {
			n.heartbeat = c.LastHeartbeatTime.Time
		}
	}
	digits, found := strings.CutPrefix(o.Spec.ProviderID, "hcloud://")
	if id, err := strconv.ParseInt(digits, 10, 64); found && err == nil {
		n.server = id
		n.region = o.Labels[corev1.LabelTopologyRegion] != ""
		n.zone = o.Labels[corev1.LabelTopologyZone] != ""
	}
	return n
}

func (n listedNode) atWork() bool {
	return n.ready && (n.heartbeat.IsZero() || time.Since(n.heartbeat) < heartbeatLife)
}

// standingBeside judges a node by the oldest node at work, which may be nil. A node that is down is this cluster's if
// its kubelet reported after both had registered. In a restored cluster, every node at work registered after the
// backup; and a Node that was copied in by itself was created after its last heartbeat.
func (n listedNode) standingBeside(witness *listedNode) standing {
	switch {
	case n.atWork(), witness != nil && n.heartbeat.After(n.created) && n.heartbeat.After(witness.created):
		return provenNode
	case n.ready:
		return readyNode
	}
	return mayBeCopy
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
	var nodes []listedNode
	err := p.Cluster.EachNode(ctx, func(o *corev1.Node) { nodes = append(nodes, listNode(o)) })
	if err != nil {
		return err
	}
	slices.SortStableFunc(nodes, func(a, b listedNode) int { return a.created.Compare(b.created) })
	facts := nodeFacts{exist: len(nodes) > 0, atWork: sets.New[string]()}
	var witness *listedNode
	var regions, zones bool
	for i, n := range nodes {
		regions = regions || n.region
		zones = zones || n.zone
		if n.ready && facts.oldest == 0 {
			facts.oldest = n.server
		}
		if n.atWork() {
			facts.atWork.Insert(n.uid)
			witness = cmp.Or(witness, &nodes[i])
			facts.witness = witness.uid
		}
	}
	facts.zoneless = regions && !zones

	p.mu.Lock()
	defer p.mu.Unlock()
	p.recipesWrong = p.recipesWrong || facts.zoneless != p.nodes.zoneless
	p.forgetUnused()
	p.nodes, p.labelsDue = facts, true
	for _, n := range nodes {
		shown := n.standingBeside(witness)
		if p.identity.standing[n.server] != provenNode {
			p.identity.standing[n.server] = shown
		}
		if shown == provenNode {
			p.identity.witnesses.Insert(n.uid)
		}
	}
	return nil
}

// forgetUnused drops what no server needs any more, and what holds only until the next reading. It needs the lock.
func (p *Provider) forgetUnused() {
	maps.DeleteFunc(p.identity.standing, func(id int64, _ standing) bool { return p.servers[id].id == 0 })
	named := sets.New(p.nodes.witness) // a server that is being made has this one
	for id, s := range p.servers {
		named.Insert(s.witness)
		if p.identity.standing[id] == readyNode {
			p.identity.standing[id] = mayBeCopy
		}
	}
	p.identity.witnesses = p.identity.witnesses.Intersection(named)
}
