package grpc

import (
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/emptypb"
	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/grpc/wire"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// standInAnnotation is how cluster-autoscaler tells a server that a machine has no node.
const standInAnnotation = "k8s.io/cluster-autoscaler/fake-node-reason"

// writeTurn is the longest that a write keeps other calls waiting. By then the server has looked up its group, and a
// slow write must hold up only itself.
const writeTurn = time.Second

// Resize reads the target afresh, since the server takes only a difference.
func (p *Provider) Resize(ctx context.Context, group string, from, to int) error {
	g, err := p.current(ctx, group)
	if err != nil {
		return err
	}
	request := &wire.ResizeRequest{Id: group, Delta: int32(to - from)}
	p.mu.Lock()
	existing := kit.Alive(g.Instances) + p.ledger(group).unconfirmed()
	p.mu.Unlock()
	switch {
	case g.Target != from:
		return kit.Fail(cluster.Retry, "the target of %s is %d, and no longer %d", group, g.Target, from)
	case to == from:
		return nil
	case to > from:
		return p.send(ctx, group, write{from: from, to: to}, func() (*emptypb.Empty, error) {
			return p.server.NodeGroupIncreaseSize(ctx, request)
		})
	case to < existing:
		return kit.Fail(cluster.Other, "%s has %d machines, so its target cannot be lowered to %d", group, existing, to)
	}
	if _, unlisted, err := p.nodesOf(ctx, g, nil); err != nil {
		return err
	} else if err := p.disowns(ctx, group, unlisted); err != nil {
		return err
	}
	return p.send(ctx, group, write{from: from, to: to}, func() (*emptypb.Empty, error) {
		return p.server.NodeGroupDecreaseTargetSize(ctx, request)
	})
}

// Remove deletes those of the machines that are not going already. A server lowers the target for each deletion that
// it is asked for, so nothing is sent while it lists more machines than the target: any of them may have been deleted.
func (p *Provider) Remove(ctx context.Context, group string, instances []string) error {
	g, err := p.current(ctx, group)
	if err != nil {
		return err
	}
	ids := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(instances))), func(id string) bool {
		in := kit.FindInstance(g.Instances, id)
		return in == nil || in.State == cluster.Deleting
	})
	if len(ids) == 0 {
		return nil
	} else if why := g.NoShrink; why != nil {
		return kit.Refuse(cluster.Retry, why)
	}
	nodes, unlisted, err := p.nodesOf(ctx, g, ids)
	if err != nil {
		return err
	}
	request, unregistered := &wire.DeleteRequest{Id: group}, false
	for _, id := range ids {
		if nodes[id] == nil {
			reason := "create-error"
			if kit.FindInstance(g.Instances, id).State != cluster.Failed {
				reason, unregistered = "unregistered", true
			}
			nodes[id] = &wire.Node{ProviderId: id, Name: id, Annotations: map[string]string{standInAnnotation: reason}}
		}
		request.Nodes = append(request.Nodes, nodes[id])
	}
	if unregistered {
		if err := p.disowns(ctx, group, unlisted); err != nil {
			return err
		}
	}
	w := write{from: g.Target, to: g.Target - len(ids), deletes: ids}
	return p.send(ctx, group, w, func() (*emptypb.Empty, error) { return p.server.NodeGroupDeleteNodes(ctx, request) })
}

// current reads a group's machines and target just before a write.
func (p *Provider) current(ctx context.Context, id string) (*cluster.Group, error) {
	fleet := p.poller.Last()
	if kit.FindGroup(fleet, id) == nil {
		var err error
		fleet, err = p.Fleet(ctx)
		if err != nil {
			return nil, kit.ReadFailure(err)
		}
	}
	if known := kit.FindGroup(fleet, id); known == nil {
		return nil, kit.Fail(cluster.Configuration, "the server lists no group %s", id)
	} else if known.Fault != nil {
		return nil, kit.Refuse(cluster.Configuration, known.Fault)
	}
	release, err := p.poller.Turn.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	if _, err := p.server.Refresh(ctx, new(emptypb.Empty)); optional(err) != nil {
		return nil, kit.ReadFailure(err)
	}
	g := &cluster.Group{ID: id}
	err = p.readSize(ctx, g)
	p.poller.Wake() // this reading is newer than the Fleet, whatever comes of it
	if err != nil {
		return nil, kit.ReadFailure(err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if w := p.ledger(id).awaited; w != nil && w.unclear {
		return nil, kit.Fail(cluster.Retry, "a change of the target of %s from %d to %d may yet take effect", id, w.from, w.to)
	}
	return g, nil
}

func (p *Provider) send(ctx context.Context, group string, w write, call func() (*emptypb.Empty, error)) error {
	release, err := p.poller.Turn.Acquire(ctx)
	if err != nil {
		return err
	}
	defer release()
	defer time.AfterFunc(writeTurn, release).Stop()
	if err := p.config.MayWrite(); err != nil {
		return kit.Fail(cluster.Retry, "%v", err)
	}
	_, err = call()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.poller.Wake()
	w.unclear = kit.KindOf(err) == cluster.Unclear
	if err == nil || w.unclear {
		p.ledger(group).note(w, time.Now())
	}
	return err
}

// nodesOf finds the nodes of some of a group's machines, because servers go by a node's name or labels as often as by
// its ID. It also returns the ready nodes that match no machine. It fails for a node that is not tainted for removal:
// the caller took its machine for one that never joined.
func (p *Provider) nodesOf(
	ctx context.Context, g *cluster.Group, ids []string,
) (nodes map[string]*wire.Node, unlisted []*wire.Node, err error) {
	fleet := p.poller.Last()
	listed, tails := map[string]bool{}, map[string][]string{}
	for _, other := range fleet.Groups {
		for _, in := range other.Instances {
			listed[in.ID] = true
		}
	}
	for _, in := range g.Instances {
		listed[in.ID] = true
		tails[path.Base(in.ID)] = append(tails[path.Base(in.ID)], in.ID)
	}
	nodes = map[string]*wire.Node{}
	var inUse string
	err = p.config.EachNode(ctx, func(o *corev1.Node) {
		n, id := cluster.NewNode(o), o.Spec.ProviderID
		exact := listed[id]
		if alike := tails[path.Base(id)]; !exact && len(alike) == 1 { // the server spells the ID differently
			id = alike[0]
		}
		switch {
		case !listed[id] && n.Unready == "":
			unlisted = append(unlisted, wireNode(o))
		case !slices.Contains(ids, id):
		case n.Taint(cluster.HardTaint) == nil:
			inUse = n.Name
		case exact || nodes[id] == nil:
			nodes[id] = wireNode(o)
			nodes[id].ProviderId = id
		}
	})
	if err != nil {
		return nil, nil, kit.Fail(cluster.Retry, "listing the nodes: %v", err)
	}
	if inUse != "" {
		return nil, nil, kit.Fail(cluster.Retry, "its machine is the node %s, which has not been drained", inUse)
	}
	return nodes, unlisted, nil
}

// disowns fails if the server counts any of these nodes in the group. The machine that seems to have no node, or not
// to exist, may then be that very node under another ID.
func (p *Provider) disowns(ctx context.Context, group string, nodes []*wire.Node) error {
	release, err := p.poller.Turn.Acquire(ctx)
	if err != nil {
		return err
	}
	defer release()
	for _, n := range nodes {
		reply, err := p.server.NodeGroupForNode(ctx, &wire.NodeRequest{Node: n})
		if transient(err) { // servers answer with all kinds of errors for a node that is not theirs
			return kit.ReadFailure(err)
		}
		if reply.GetGroup().GetId() == group {
			return &cluster.Failure{
				Kind: cluster.Configuration, Code: string(cluster.ReasonProviderIDMismatch),
				Message: fmt.Sprintf("the server counts node %s in %s, but lists no machine with its provider ID %q", n.GetName(),
					group, n.GetProviderId()),
				Fix: "make the IDs in NodeGroupNodes equal to the nodes' spec.providerID",
			}
		}
	}
	return nil
}
