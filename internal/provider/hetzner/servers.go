package hetzner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

const pageSize = 50

// server is what is kept of a Hetzner server.
type server struct {
	id         int64
	name, pool string
	owner      string // its ownerLabel
	witness    string // its witnessLabel
	status     hcloud.ServerStatus
	created    time.Time
	addresses  []string
	networks   []int64 // private ones
	firewalls  []int64
	protected  bool
	origin     origin
	deleted    time.Time // when our delete was last accepted or sent again
}

func serverOf(o *hcloud.Server) server {
	s := server{
		id: o.ID, name: o.Name, pool: o.Labels[poolLabel], owner: o.Labels[ownerLabel], witness: o.Labels[witnessLabel],
		status: o.Status, created: o.Created, protected: o.Protection.Delete, origin: originOf(o),
	}
	if !o.PublicNet.IPv4.IsUnspecified() {
		s.addresses = append(s.addresses, o.PublicNet.IPv4.IP.String())
	}
	if ip := slices.Clone(o.PublicNet.IPv6.IP); !o.PublicNet.IPv6.IsUnspecified() {
		ip[len(ip)-1] |= 1 // the API gives the /64, and the server takes its first address
		s.addresses = append(s.addresses, ip.String())
	}
	for _, n := range o.PrivateNet {
		s.addresses = append(s.addresses, n.IP.String())
		s.networks = append(s.networks, n.Network.ID)
	}
	for _, f := range o.PublicNet.Firewalls {
		s.firewalls = append(s.firewalls, f.Firewall.ID)
	}
	return s
}

func (s server) providerID() string { return fmt.Sprint("hcloud://", s.id) }

func (s server) deleting() bool {
	return s.status == hcloud.ServerStatusDeleting || !s.deleted.IsZero()
}

// otherNetwork reports whether a server is in private networks, none of which is ours. It needs the lock.
func (p *Provider) otherNetwork(s server) bool {
	return p.networkID != 0 && len(s.networks) > 0 && !slices.Contains(s.networks, p.networkID)
}

// stray reports whether a server is left out of its pool for its network. It needs the lock.
func (p *Provider) stray(s server) bool {
	return p.recipes[s.pool] != nil && p.otherNetwork(s) && !p.identity.ours(s)
}

// strays needs the lock.
func (p *Provider) strays() (strays []cluster.Stray) {
	for _, id := range slices.Sorted(maps.Keys(p.servers)) {
		if s := p.servers[id]; p.stray(s) {
			strays = append(strays, cluster.Stray{Instance: p.instance(s), Why: *kit.Finding(ReasonOtherNetwork,
				"give each cluster's pools names of their own, or correct HCLOUD_NETWORK",
				"servers labelled for pool %s are in another private network than %s, so they are left alone", s.pool, p.network)})
		}
	}
	return strays
}

// note records what the API says of a server. It needs the lock.
func (p *Provider) note(o *hcloud.Server) {
	s := serverOf(o)
	if !s.protected { // protection calls off a deletion that Hetzner has yet to begin
		s.deleted = p.servers[s.id].deleted
	}
	p.servers[s.id] = s
	if s.pool == "" {
		delete(p.servers, s.id)
	}
	switch order := p.orders[s.name]; {
	case order == nil:
	case !p.identity.made(s): // someone else has the name
		order.cancel()
		delete(p.orders, s.name)
	case s.status == hcloud.ServerStatusRunning:
		p.delivered(order)
	}
}

// readServers lists the servers of one pool or, for "", of all. The caller holds the turn to read.
func (p *Provider) readServers(ctx context.Context, pool string) error {
	selector := poolLabel
	if pool != "" {
		selector += "=" + pool
	}
	p.mu.Lock()
	missing := maps.Clone(p.servers) // those that are created meanwhile are not expected in the list
	p.mu.Unlock()
	listed, err := p.api.Server.AllWithOpts(ctx, hcloud.ServerListOpts{
		ListOpts: hcloud.ListOpts{LabelSelector: selector, PerPage: pageSize}, Sort: []string{"id"},
	})
	if err != nil {
		f := p.readFailure("listing servers", err)
		if f.Kind == cluster.Configuration {
			f.Fix = fixEndpoint
		}
		return f
	}
	paged := len(listed) >= pageSize
	for _, s := range listed {
		delete(missing, s.ID)
	}
	var gone []int64
	for id, s := range missing {
		if pool != "" && s.pool != pool {
			continue
		}
		// Pages are offsets, so a delete between two of them can hide a live server.
		var hidden *hcloud.Server
		if paged || !s.deleting() {
			hidden, _, err = p.api.Server.GetByID(ctx, id)
			if err != nil {
				return p.readFailure("reading server "+s.name, err)
			}
		}
		if hidden != nil {
			listed = append(listed, hidden)
		} else {
			gone = append(gone, id)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range listed {
		p.note(s)
	}
	for _, id := range gone {
		delete(p.servers, id)
	}
	p.noteAttachments()
	return nil
}

// instance has the server's name as its ID, since that is known from before the server exists. It needs the lock.
func (p *Provider) instance(s server) cluster.Instance {
	in := cluster.Instance{
		ID: s.name, ProviderID: s.providerID(), Created: s.created,
		Hostname: s.name, UniqueHostname: true, Addresses: s.addresses, Owner: p.identity.OwnerOf(s.owner),
	}
	if p.identity.ours(s) {
		in.Owner = p.identity.Owner
	} else if p.identity.made(s) { // with a witness that is not ours
		in.Owner = ""
	}
	switch {
	case s.deleting():
		in.State = cluster.Deleting
		in.Held = kit.Finding(ReasonDeletePending, "see the server's activities in the Hetzner console",
			"Hetzner has accepted the deletion of server %s, and lists it as %s", s.name, s.status)
	case s.status == hcloud.ServerStatusInitializing || s.status == hcloud.ServerStatusStarting:
		in.State = cluster.Creating
	}
	return in
}

// instances returns the machines of each pool by name: its servers, with the orders laid over them. It needs the lock.
func (p *Provider) instances() map[string][]cluster.Instance {
	all, unmet := map[string][]cluster.Instance{}, maps.Clone(p.orders)
	wrongCluster := p.wrongCluster()
	for _, s := range p.servers {
		if p.stray(s) {
			continue
		}
		in := p.instance(s)
		in.Keep = p.keep(s, wrongCluster)
		in.Outdated = p.recipes[s.pool].outdates(s.origin)
		if o := unmet[s.name]; o != nil && in.State != cluster.Deleting {
			in.State = o.state()
			in.Failure = o.failure
		}
		delete(unmet, s.name)
		all[s.pool] = append(all[s.pool], in)
	}
	for name, o := range unmet {
		if o.failure != nil && time.Since(o.failedAt) >= failureLife {
			delete(p.orders, name)
			continue
		}
		if o.mayExist && time.Since(o.placed) > orderLife { // its server was deleted by someone else
			o.cancel()
		}
		all[o.pool.name] = append(all[o.pool.name], cluster.Instance{
			ID: name, State: o.state(), Failure: o.failure, Created: o.placed, Hostname: name, Owner: p.identity.Owner,
		})
	}
	for _, list := range all {
		slices.SortFunc(list, func(a, b cluster.Instance) int { return cmp.Compare(a.ID, b.ID) })
	}
	return all
}
