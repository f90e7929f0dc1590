package hetzner

import (
	"context"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

const placementGroupSize = 10

// recipe is a pool with its names resolved: all that a new server needs but a name. It does not change once made.
type recipe struct {
	*pool

	create hcloud.ServerCreateOpts
	// attach, if set, is done before the server first starts, as a subnet cannot be chosen at creation.
	attach   *hcloud.ServerAttachToNetworkOpts
	template *cluster.Node
	price    cluster.Price
	fault    *cluster.Finding
}

// resolver is one reading of what the settings name. It asks for each thing once, and for nothing after an error.
type resolver struct {
	*Provider

	err      error
	found    map[[2]string]any
	warnings []cluster.Finding
}

type getter[T any] func(context.Context, string) (*T, *hcloud.Response, error)

// find returns nil for what does not exist.
func find[T any](ctx context.Context, r *resolver, kind, ref string, get getter[T]) *T {
	key := [2]string{kind, ref}
	if _, asked := r.found[key]; !asked && ref != "" && r.err == nil {
		thing, _, err := get(ctx, ref)
		if r.found[key] = thing; err != nil && !hcloud.IsError(err, hcloud.ErrorCodeInvalidInput) {
			r.err = r.readFailure("looking up "+kind+" "+ref, err)
		}
	}
	thing, _ := r.found[key].(*T)
	return thing
}

// optional finds what a variable names. hetzner-k3s sets these even where it has made no such thing.
func optional[T any](ctx context.Context, r *resolver, variable, kind, ref string, get getter[T]) []*T {
	if thing := find(ctx, r, kind, ref, get); thing != nil {
		return []*T{thing}
	}
	if ref != "" {
		r.warnings = append(r.warnings, *finding(ReasonSettingIgnored, "correct or unset "+variable,
			"%s is ignored: the project has no %s %q, so new servers get none", variable, kind, ref))
	}
	return nil
}

func (p *Provider) readRecipes(ctx context.Context) error {
	r := &resolver{Provider: p, found: map[[2]string]any{}}
	base := hcloud.ServerCreateOpts{
		Networks:  optional(ctx, r, "HCLOUD_NETWORK", "network", p.network, p.api.Network.Get),
		SSHKeys:   optional(ctx, r, "HCLOUD_SSH_KEY", "SSH key", p.sshKey, p.api.SSHKey.Get),
		PublicNet: &p.public,
	}
	for _, f := range optional(ctx, r, "HCLOUD_FIREWALL", "firewall", p.firewall, p.api.Firewall.Get) {
		base.Firewalls = []*hcloud.ServerCreateFirewall{{Firewall: *f}}
	}
	recipes, placed := map[string]*recipe{}, map[string]int{}
	for _, pool := range p.pools {
		rec := &recipe{pool: pool, create: base, fault: pool.misconfigured}
		for _, step := range []func(context.Context, *recipe) *cluster.Finding{r.withType, r.withImage, r.withNetwork, r.withPlacement} {
			if rec.fault == nil {
				rec.fault = step(ctx, rec)
			}
		}
		if recipes[pool.name] = rec; rec.create.PlacementGroup != nil {
			placed[rec.create.PlacementGroup.Name] += pool.max
		}
	}
	if r.err != nil {
		return r.err
	}
	for _, name := range slices.Sorted(maps.Keys(placed)) {
		if placed[name] > placementGroupSize {
			r.warnings = append(r.warnings, *finding(ReasonPlacementGroupLimit, "lower the maximums in --nodes, or use more placement groups",
				"placement group %s holds %d servers, and its pools may grow to %d", name, placementGroupSize, placed[name]))
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.recipes, p.recipeWarnings, p.networkID = recipes, r.warnings, 0
	if len(base.Networks) > 0 {
		p.networkID = base.Networks[0].ID
	}
	return nil
}

func (r *resolver) withType(_ context.Context, p *recipe) *cluster.Finding {
	const fix = "give the pool another type or location in --nodes"
	t := r.types[p.serverType]
	if t == nil {
		return finding(ReasonTypeUnavailable, fix, "Hetzner does not list the server type %s: it is retired or misspelt", p.serverType)
	}
	p.template = p.newNode(t)
	priced := slices.IndexFunc(t.Pricings, func(o hcloud.ServerTypeLocationPricing) bool { return o.Location.Name == p.location })
	if priced >= 0 {
		p.price.Hourly, _ = strconv.ParseFloat(t.Pricings[priced].Hourly.Net, 64) // without one, the planner estimates
	}
	switch at := offer(t, p.location); {
	case at == nil && (len(t.Locations) > 0 || priced < 0):
		return finding(ReasonTypeUnavailable, fix, "Hetzner does not offer the server type %s in %s", p.serverType, p.location)
	case at != nil && at.IsDeprecated() && time.Now().After(at.UnavailableAfter()):
		return finding(ReasonTypeUnavailable, fix, "the server type %s was retired in %s on %s",
			p.serverType, p.location, at.UnavailableAfter().UTC().Format(time.DateOnly))
	}
	p.create.ServerType, p.create.Location = t, &hcloud.Location{Name: p.location}
	p.create.UserData, p.create.Labels = p.CloudInit, labels.Merge(p.ServerLabels, labels.Set{poolLabel: p.name})
	return nil
}

func (r *resolver) withImage(ctx context.Context, p *recipe) *cluster.Finding {
	arch := p.create.ServerType.Architecture
	ref, fix := string(p.image(arch)), "set imagesForArch."+goArch(arch)+" in the cluster config or, without one, HCLOUD_IMAGE"
	if ref == "" {
		return finding(ReasonBadPool, fix, "no image is given for %s", goArch(arch))
	}
	p.create.Image = find(ctx, r, goArch(arch)+" image", ref, func(ctx context.Context, ref string) (*hcloud.Image, *hcloud.Response, error) {
		if !strings.Contains(ref, "=") {
			if image, reply, err := r.api.Image.GetForArchitecture(ctx, ref, arch); image != nil || err != nil {
				return image, reply, err
			}
		}
		snapshots, reply, err := r.api.Image.List(ctx, hcloud.ImageListOpts{
			ListOpts: hcloud.ListOpts{LabelSelector: ref}, Sort: []string{"created:desc"}, Architecture: []hcloud.Architecture{arch},
			Type: []hcloud.ImageType{hcloud.ImageTypeSnapshot}, Status: []hcloud.ImageStatus{hcloud.ImageStatusAvailable},
		})
		if len(snapshots) == 0 {
			return nil, reply, err
		}
		return snapshots[0], reply, err
	})
	if p.create.Image == nil || p.create.Image.Architecture != arch {
		return finding(ReasonBadPool, fix, "no image or snapshot for %s matches %q", goArch(arch), ref)
	}
	return nil
}

func (r *resolver) withNetwork(ctx context.Context, p *recipe) *cluster.Finding {
	for _, ref := range p.Firewalls {
		f := find(ctx, r, "firewall", string(ref), r.api.Firewall.Get)
		if f == nil {
			return finding(ReasonBadPool, "create it, or correct the pool's firewalls", "the project has no firewall %q", ref)
		}
		if !slices.ContainsFunc(p.create.Firewalls, func(o *hcloud.ServerCreateFirewall) bool { return o.Firewall.ID == f.ID }) {
			p.create.Firewalls = append(slices.Clip(p.create.Firewalls), &hcloud.ServerCreateFirewall{Firewall: *f})
		}
	}
	switch networks := p.create.Networks; {
	case len(networks) == 0 && !r.public.EnableIPv4 && !r.public.EnableIPv6:
		return finding(ReasonBadPool, "set HCLOUD_NETWORK to a network of the project, or turn on HCLOUD_PUBLIC_IPV4 or HCLOUD_PUBLIC_IPV6",
			"its servers would have neither a public address nor a private network")
	case len(networks) == 0 && p.subnet != nil:
		r.warnings = append(r.warnings, *finding(ReasonSettingIgnored, "set HCLOUD_NETWORK to a network of the project",
			"the subnet %s of pool %s is ignored, since there is no network", p.subnet, p.name))
	case p.subnet != nil:
		subnet := subnetAt(networks[0], p.subnet.IP)
		if subnet == nil {
			return finding(ReasonBadPool, "create it, or correct subnetIPRange or defaultSubnetIPRange", "network %s has no subnet %s", networks[0].Name, p.subnet)
		}
		p.attach = &hcloud.ServerAttachToNetworkOpts{Network: networks[0], IPRange: subnet}
		p.create.Networks, p.create.StartAfterCreate = nil, new(false)
	}
	return nil
}

// subnetAt goes by the base address alone, as cluster-autoscaler does.
func subnetAt(n *hcloud.Network, base net.IP) *net.IPNet {
	for _, s := range n.Subnets {
		if s.IPRange != nil && s.IPRange.IP.Equal(base) {
			return s.IPRange
		}
	}
	return nil
}

func (r *resolver) withPlacement(ctx context.Context, p *recipe) *cluster.Finding {
	p.create.PlacementGroup = find(ctx, r, "placement group", string(p.PlacementGroup), r.api.PlacementGroup.Get)
	if p.PlacementGroup != "" && p.create.PlacementGroup == nil {
		return finding(ReasonBadPool, "create it, or correct the pool's placementGroup", "the project has no placement group %q", p.PlacementGroup)
	}
	return nil
}
