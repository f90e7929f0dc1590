package hetzner

import (
	"cmp"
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
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

const placementGroupSize = 10

// recipe is a pool with its names resolved: all that a new server needs but a name. It does not change once made.
type recipe struct {
	pool *pool

	create hcloud.ServerCreateOpts
	// attach, if set, is done before the server first starts, as a subnet cannot be chosen at creation.
	attach   *hcloud.ServerAttachToNetworkOpts
	template *cluster.Node
	price    cluster.Price
	noGrow   *cluster.Finding
	// noNetwork and noFirewall say that HCLOUD_NETWORK or HCLOUD_FIREWALL names something that was not found.
	noNetwork, noFirewall bool
}

// setUnread gives each pool a recipe that makes nothing, until the project's types and names have been read once.
func (p *Provider) setUnread(err error) {
	f := classify(err)
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, pool := range p.pools {
		p.recipes[pool.name] = &recipe{pool: pool, noGrow: kit.Finding(ReasonLookupFailed, f.Fix, "%s", f.Message)}
	}
}

func (p *Provider) readRecipes(ctx context.Context) error {
	p.mu.Lock()
	r := &resolver{provider: p, facts: p.nodes, found: map[lookup]any{}}
	p.mu.Unlock()
	base := hcloud.ServerCreateOpts{
		Networks:  optional(ctx, r, "HCLOUD_NETWORK", "network", p.network, p.api.Network.Get),
		SSHKeys:   optional(ctx, r, "HCLOUD_SSH_KEY", "SSH key", p.sshKey, p.api.SSHKey.Get),
		PublicNet: &p.public,
	}
	for _, f := range optional(ctx, r, "HCLOUD_FIREWALL", "firewall", p.firewall, p.api.Firewall.Get) {
		base.Firewalls = []*hcloud.ServerCreateFirewall{{Firewall: *f}}
	}
	steps := []func(context.Context, *recipe) *cluster.Finding{r.withType, r.withImage, r.withNetwork, r.withPlacement}
	recipes, placed := map[string]*recipe{}, map[string]int{}
	for _, pool := range p.pools {
		rec := &recipe{
			pool: pool, create: base, noGrow: pool.misconfigured,
			noNetwork: p.network != "" && base.Networks == nil, noFirewall: p.firewall != "" && base.Firewalls == nil,
		}
		for _, step := range steps {
			if rec.noGrow == nil {
				rec.noGrow = step(ctx, rec)
			}
		}
		rec.noGrow = cmp.Or(r.vanished, rec.noGrow)
		recipes[pool.name] = rec
		if rec.create.PlacementGroup != nil {
			placed[rec.create.PlacementGroup.Name] += pool.max
		}
	}
	var oldestNode *server
	if r.facts.oldest != 0 {
		if s := find(ctx, r, "server", strconv.FormatInt(r.facts.oldest, 10), p.api.Server.Get); s != nil {
			oldestNode = new(serverOf(s))
		}
	}
	if r.err != nil {
		return r.err
	}
	for _, name := range slices.Sorted(maps.Keys(placed)) {
		if placed[name] > placementGroupSize {
			r.warn(kit.Finding(ReasonPlacementGroupLimit, "lower the maximums in --nodes, or use more placement groups",
				"placement group %s holds %d servers, and its pools may grow to %d", name, placementGroupSize, placed[name]))
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.recipes = recipes
	p.recipeWarnings = r.warnings
	p.oldestNode = oldestNode
	p.networkID = 0
	if len(base.Networks) > 0 {
		p.networkID = base.Networks[0].ID
	}
	p.noteAttachments()
	return nil
}

func (r *resolver) withType(_ context.Context, p *recipe) *cluster.Finding {
	const fix = "give the pool another type or location in --nodes"
	t := r.provider.types[p.pool.serverType]
	if t == nil {
		return kit.Fault(ReasonTypeUnavailable, fix, "Hetzner does not list the server type %s: it is retired or misspelt",
			p.pool.serverType)
	}
	p.template = p.pool.newNode(t, r.facts.zoneless)
	priced := slices.IndexFunc(t.Pricings, func(o hcloud.ServerTypeLocationPricing) bool {
		return o.Location.Name == p.pool.location
	})
	if priced >= 0 {
		p.price = r.priceOf(p.pool, t.Pricings[priced].Hourly.Net)
	}
	switch at := typeAt(t, p.pool.location); {
	case at == nil && (len(t.Locations) > 0 || priced < 0):
		return kit.Fault(ReasonTypeUnavailable, fix, "Hetzner does not offer the server type %s in %s", p.pool.serverType,
			p.pool.location)
	case at != nil && at.IsDeprecated() && time.Now().After(at.UnavailableAfter()):
		return kit.Fault(ReasonTypeUnavailable, fix, "the server type %s was retired in %s on %s",
			p.pool.serverType, p.pool.location, at.UnavailableAfter().UTC().Format(time.DateOnly))
	}
	p.create.ServerType = t
	p.create.Location = &hcloud.Location{Name: p.pool.location}
	p.create.UserData = p.pool.CloudInit
	p.create.Labels = labels.Merge(p.pool.ServerLabels, labels.Set{
		poolLabel: p.pool.name, userDataLabel: p.pool.userDataDigest(),
	})
	return nil
}

// priceOf leaves a bad price unknown, for the planner to estimate.
func (r *resolver) priceOf(p *pool, amount string) cluster.Price {
	hourly, err := strconv.ParseFloat(amount, 64)
	if err != nil || !kit.IsPrice(hourly) {
		r.warn(kit.Finding(ReasonSettingIgnored, "", "Hetzner's price %q for %s in %s is no amount, so an estimate stands in",
			amount, p.serverType, p.location))
		return cluster.Price{}
	}
	return cluster.Price{Hourly: hourly}
}

func (r *resolver) withImage(ctx context.Context, p *recipe) *cluster.Finding {
	arch := p.create.ServerType.Architecture
	ref := string(p.pool.image(arch))
	fix := "set imagesForArch." + goArch(arch) + " in the cluster config or, without one, HCLOUD_IMAGE"
	if ref == "" {
		return kit.Fault(ReasonBadPool, fix, "no image is given for %s", goArch(arch))
	}
	p.create.Image = find(ctx, r, goArch(arch)+" image", ref,
		func(ctx context.Context, ref string) (*hcloud.Image, *hcloud.Response, error) {
			if !strings.Contains(ref, "=") {
				if image, reply, err := r.provider.api.Image.GetForArchitecture(ctx, ref, arch); image != nil || err != nil {
					return image, reply, err
				}
			}
			snapshots, reply, err := r.provider.api.Image.List(ctx, hcloud.ImageListOpts{
				ListOpts: hcloud.ListOpts{LabelSelector: ref}, Sort: []string{"created:desc"},
				Architecture: []hcloud.Architecture{arch},
				Type:         []hcloud.ImageType{hcloud.ImageTypeSnapshot}, Status: []hcloud.ImageStatus{hcloud.ImageStatusAvailable},
			})
			if len(snapshots) == 0 {
				return nil, reply, err
			}
			return snapshots[0], reply, err
		})
	if p.create.Image == nil || p.create.Image.Architecture != arch {
		return kit.Fault(ReasonBadPool, fix, "no image or snapshot for %s matches %q", goArch(arch), ref)
	}
	return nil
}

func (r *resolver) withNetwork(ctx context.Context, p *recipe) *cluster.Finding {
	for _, ref := range p.pool.Firewalls {
		f := pinned(ctx, r, "firewall", string(ref), r.provider.api.Firewall.Get)
		if f == nil {
			return kit.Fault(ReasonBadPool, "create it, or correct the pool's firewalls", "the project has no firewall %q", ref)
		}
		if !hasFirewall(p.create.Firewalls, f.ID) {
			p.create.Firewalls = append(slices.Clip(p.create.Firewalls), &hcloud.ServerCreateFirewall{Firewall: *f})
		}
	}
	switch networks := p.create.Networks; {
	case len(networks) == 0 && !r.provider.public.EnableIPv4 && !r.provider.public.EnableIPv6:
		return kit.Fault(ReasonBadPool,
			"set HCLOUD_NETWORK to a network of the project, or turn on HCLOUD_PUBLIC_IPV4 or HCLOUD_PUBLIC_IPV6",
			"its servers would have neither a public address nor a private network")
	case len(networks) == 0 && p.pool.subnet != nil:
		r.warn(kit.Finding(ReasonSettingIgnored, "set HCLOUD_NETWORK to a network of the project",
			"the subnet %s of pool %s is ignored, since there is no network", p.pool.subnet, p.pool.name))
	case p.pool.subnet != nil:
		subnet := subnetAt(networks[0], p.pool.subnet.IP)
		if subnet == nil {
			return kit.Fault(ReasonBadPool, "create it, or correct subnetIPRange or defaultSubnetIPRange",
				"network %s has no subnet %s", networks[0].Name, p.pool.subnet)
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
	p.create.PlacementGroup = pinned(ctx, r, "placement group", string(p.pool.PlacementGroup),
		r.provider.api.PlacementGroup.Get)
	if p.pool.PlacementGroup != "" && p.create.PlacementGroup == nil {
		return kit.Fault(ReasonBadPool, "create it, or correct the pool's placementGroup",
			"the project has no placement group %q", p.pool.PlacementGroup)
	}
	return nil
}
