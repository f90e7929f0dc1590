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
)

const (
	pageSize = 50
	// deleteTime is how long a server that we deleted counts as going while the API does not say so.
	deleteTime = 2 * time.Minute
)

// server is what is kept of a server that has the pool label.
type server struct {
	id         int64
	name, pool string
	status     hcloud.ServerStatus
	created    time.Time
	addresses  []string
	networks   []int64 // private ones
	protected  bool
	deleted    time.Time // when our delete was accepted
}

func (s server) deleting() bool {
	return s.status == hcloud.ServerStatusDeleting || time.Since(s.deleted) < deleteTime
}

// foreign reports whether a server of one of our pools is in private networks, none of which is ours. The pool label
// names no cluster, so this is all that tells another cluster's server from one that never joined. It needs the lock.
func (p *Provider) foreign(s server) bool {
	return p.recipes[s.pool] != nil && p.networkID != 0 && len(s.networks) > 0 && !slices.Contains(s.networks, p.networkID)
}

// foreigners needs the lock.
func (p *Provider) foreigners() (strays []cluster.Stray) {
	for _, id := range slices.Sorted(maps.Keys(p.servers)) {
		if s := p.servers[id]; p.foreign(s) {
			strays = append(strays, cluster.Stray{Instance: s.instance(), Why: *finding(ReasonOtherNetwork,
				"give each cluster's pools names of their own, or correct HCLOUD_NETWORK",
				"servers labelled for pool %s are in another private network than %s, so they are left alone", s.pool, p.network)})
		}
	}
	return strays
}

// note records what the API says of a server. It needs the lock.
func (p *Provider) note(o *hcloud.Server) {
	s := server{
		id: o.ID, name: o.Name, pool: o.Labels[poolLabel], status: o.Status, created: o.Created,
		protected: o.Protection.Delete, deleted: p.servers[o.ID].deleted,
	}
	if !o.PublicNet.IPv4.IsUnspecified() {
		s.addresses = append(s.addresses, o.PublicNet.IPv4.IP.String())
	}
	if ip := slices.Clone(o.PublicNet.IPv6.IP); !o.PublicNet.IPv6.IsUnspecified() {
		ip[len(ip)-1] |= 1 // the API gives the /64, and the server takes its first address
		s.addresses = append(s.addresses, ip.String())
	}
	for _, n := range o.PrivateNet {
		s.addresses, s.networks = append(s.addresses, n.IP.String()), append(s.networks, n.Network.ID)
	}
	if p.servers[s.id] = s; s.pool == "" {
		delete(p.servers, s.id)
	}
	if order := p.orders[s.name]; order != nil && s.status == hcloud.ServerStatusRunning {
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
		return p.readFailure("listing servers", err)
	}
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
		if !s.deleting() {
			if hidden, _, err = p.api.Server.GetByID(ctx, id); err != nil {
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
	return nil
}

// instance has the server's name as its ID, since that is known from before the server exists.
func (s server) instance() cluster.Instance {
	in := cluster.Instance{
		ID: s.name, ProviderID: fmt.Sprint("hcloud://", s.id), Created: s.created,
		Hostname: s.name, UniqueHostname: true, Addresses: s.addresses,
	}
	switch {
	case s.deleting():
		in.State = cluster.Deleting
	case s.status == hcloud.ServerStatusInitializing || s.status == hcloud.ServerStatusStarting:
		in.State = cluster.Creating
	}
	if s.protected {
		in.Keep = finding(ReasonProtected, "hcloud server disable-protection "+s.name+" delete rebuild", "server %s has delete protection", s.name)
	}
	return in
}

// instances returns the machines of each pool by name: its servers, with the orders laid over them. It needs the lock.
func (p *Provider) instances() map[string][]cluster.Instance {
	all, unmet := map[string][]cluster.Instance{}, maps.Clone(p.orders)
	for _, s := range p.servers {
		if p.foreign(s) {
			continue
		}
		in := s.instance()
		if o := unmet[s.name]; o != nil && in.State != cluster.Deleting {
			in.State, in.Failure = o.state(), o.failure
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
		all[o.pool.name] = append(all[o.pool.name], cluster.Instance{ID: name, State: o.state(), Failure: o.failure, Created: o.placed, Hostname: name})
	}
	for _, list := range all {
		slices.SortFunc(list, func(a, b cluster.Instance) int { return cmp.Compare(a.ID, b.ID) })
	}
	return all
}

// target counts machines, since Hetzner stores no size for a pool.
func target(instances []cluster.Instance) (n int) {
	for i := range instances {
		if instances[i].State != cluster.Deleting {
			n++
		}
	}
	return n
}
