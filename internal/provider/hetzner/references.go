package hetzner

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// resolver is one reading of what the settings name. It asks for each thing once, and for nothing after an error.
type resolver struct {
	provider *Provider

	facts    nodeFacts
	err      error
	found    map[lookup]any
	warnings []cluster.Finding
	// vanished is set if a variable names something that existed earlier, and no longer does.
	vanished *cluster.Finding
}

// lookup is a kind of thing, such as "firewall", with an ID or name.
type lookup struct{ kind, ref string }

type getter[T any] func(context.Context, string) (*T, *hcloud.Response, error)

// find returns nil for what does not exist.
func find[T any](ctx context.Context, r *resolver, kind, ref string, get getter[T]) *T {
	key := lookup{kind, ref}
	if _, asked := r.found[key]; !asked && ref != "" && r.err == nil {
		thing, _, err := get(ctx, ref)
		r.found[key] = thing
		if err != nil && !hcloud.IsError(err, hcloud.ErrorCodeInvalidInput) {
			r.err = r.provider.readFailure("looking up "+kind+" "+ref, err)
		}
	}
	thing, _ := r.found[key].(*T)
	return thing
}

// pinned finds the thing that a name first led to, whatever it is called now. Only once that thing has gone may the
// name lead to another.
func pinned[T any](ctx context.Context, r *resolver, kind, ref string, get getter[T]) *T {
	key := lookup{kind, ref}
	thing := find(ctx, r, kind, r.provider.pins[key], get)
	if thing == nil {
		thing = find(ctx, r, kind, ref, get)
	}
	if thing == nil {
		return nil
	}
	id, name := identify(thing)
	r.provider.pins[key] = strconv.FormatInt(id, 10)
	if ref != name && ref != r.provider.pins[key] {
		r.warn(kit.Finding(ReasonRenamed, "give its ID, "+r.provider.pins[key]+", in the settings",
			"the %s %q is now called %q; it is still used, but a restart would not find it", kind, ref, name))
	}
	return thing
}

func identify(thing any) (id int64, name string) {
	switch t := thing.(type) {
	case *hcloud.Network:
		return t.ID, t.Name
	case *hcloud.Firewall:
		return t.ID, t.Name
	case *hcloud.SSHKey:
		return t.ID, t.Name
	case *hcloud.PlacementGroup:
		return t.ID, t.Name
	}
	return 0, ""
}

func (r *resolver) warn(f *cluster.Finding) {
	if !slices.Contains(r.warnings, *f) {
		r.warnings = append(r.warnings, *f)
	}
}

// optional finds what a variable names. hetzner-k3s sets these even where it has made no such thing, so a name that
// never resolved is only a warning here, and [Provider.lacks] judges it by the servers.
func optional[T any](ctx context.Context, r *resolver, variable, kind, ref string, get getter[T]) []*T {
	fix := "correct or unset " + variable
	switch thing := pinned(ctx, r, kind, ref, get); {
	case thing != nil:
		return []*T{thing}
	case r.provider.pins[lookup{kind, ref}] != "":
		r.vanished = kit.Fault(ReasonBadPool, "create it again, or "+fix, "the %s %q of %s has been deleted", kind, ref,
			variable)
	case ref != "":
		r.warn(kit.Finding(ReasonSettingIgnored, "if new servers need one, create it or correct "+variable,
			"the project has no %s %q, which %s names", kind, ref, variable))
	}
	return nil
}

// attachments says what some servers have that only HCLOUD_NETWORK and HCLOUD_FIREWALL would give to a new one.
type attachments struct{ network, firewall bool }

// with adds a server's attachments. It needs the lock.
func (p *Provider) with(a attachments, s server) attachments {
	var listed []*hcloud.ServerCreateFirewall
	if r := p.recipes[s.pool]; r != nil {
		listed = r.create.Firewalls
	}
	a.network = a.network || len(s.networks) > 0
	a.firewall = a.firewall || slices.ContainsFunc(s.firewalls, func(id int64) bool { return !hasFirewall(listed, id) })
	return a
}

func hasFirewall(list []*hcloud.ServerCreateFirewall, id int64) bool {
	return slices.ContainsFunc(list, func(f *hcloud.ServerCreateFirewall) bool { return f.Firewall.ID == id })
}

// noteAttachments keeps what a pool's last servers had once it is empty. It needs the lock.
func (p *Provider) noteAttachments() {
	now := map[string]attachments{}
	for _, s := range p.servers {
		if p.recipes[s.pool] != nil && !p.identity.theirs(s) && !p.stray(s) && !s.deleting() {
			now[s.pool] = p.with(now[s.pool], s)
		}
	}
	maps.Copy(p.attached, now)
}

// lacks stops the growth of a pool whose servers have a network or firewall that new ones would not get, as after a
// renaming and a restart. For a pool that has had no servers, the other pools' stand in, or else the cluster's oldest
// node. It needs the lock.
func (p *Provider) lacks(r *recipe) *cluster.Finding {
	has, known := p.attached[r.pool.name]
	if !known {
		for _, other := range p.attached {
			has = attachments{network: has.network || other.network, firewall: has.firewall || other.firewall}
		}
	}
	if len(p.attached) == 0 && p.oldestNode != nil {
		has = p.with(has, *p.oldestNode)
	}
	const message = "the project has no %[1]s %[2]q, so new servers would lack the %[1]s that earlier ones have"
	switch {
	case has.network && r.noNetwork:
		return kit.Fault(ReasonBadPool, "correct or unset HCLOUD_NETWORK", message, "network", p.network)
	case has.firewall && r.noFirewall:
		return kit.Fault(ReasonBadPool, "correct or unset HCLOUD_FIREWALL", message, "firewall", p.firewall)
	}
	return nil
}
