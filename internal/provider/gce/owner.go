package gce

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"cloud.google.com/go/compute/metadata"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// identity is the cluster that a template's machines join. It is zero if the template does not say.
type identity struct{ name, location, uid string }

// is compares all that both know. Names are unique only within a location.
func (a identity) is(b identity) bool {
	agree := func(x, y string) bool { return x == "" || y == "" || x == y }
	return a.name == b.name && agree(a.location, b.location) && agree(a.uid, b.uid)
}

// isGKE reports whether GKE made the template. Nothing else gives a cluster a UID.
func (a identity) isGKE() bool { return a.uid != "" }

// owner is the cluster as an Instance.Owner. Clusters that differ in anything get different ones.
func (a identity) owner(project string) string {
	return strings.TrimRight(strings.Join([]string{project, a.name, a.location, a.uid}, "/"), "/")
}

func (a identity) String() string {
	if a.location == "" {
		return a.name
	}
	return a.name + " in " + a.location
}

// owner is what is known about which cluster this is. A prefix may match the groups of others, whose machines would
// look like ones that never joined, and be deleted.
type owner struct {
	identity
	// proven says that the identity is that of a group with one of our nodes. It is then never looked for again.
	proven bool
	// doubt, if set, is why the nodes could not be followed to their groups.
	doubt error

	nodes kit.Cached[[]string]
	ids   sets.Set[string] // of nodes
	stems sets.Set[ref]    // their names, up to the last hyphen
	// projects are those that the nodes are in. A node of another cloud counts as "".
	projects sets.Set[string]
	// curious says that a group waits for one of its machines to show up as a node.
	curious bool
	host    kit.Cached[string] // the cluster that this process runs in
}

// witnesses is how many of the groups with our nodes are asked for the cluster's name.
const witnesses = 5

// identify follows the cluster's nodes to a group, and that to its template.
func (r *refresh) identify(ctx context.Context) {
	o := &r.owner
	if o.proven && !o.curious {
		return
	}
	ids, err := o.nodes.Get(r.pace.nodes, func() ([]string, error) { return r.Nodes(ctx, false) })
	o.ids = sets.New(ids...)
	o.stems = sets.New[ref]()
	o.doubt = err
	o.projects = sets.New[string]()
	for _, id := range ids {
		vm, ok := parseRef(providerID, id)
		if id != "" {
			o.projects.Insert(vm.project)
		}
		if ok {
			o.stems.Insert(ref{vm.place, vm.name[:max(0, strings.LastIndex(vm.name, "-"))]})
		}
	}
	if o.proven {
		return
	}
	o.identity = (identity{name: r.config.Global.ClusterName})
	if len(o.stems) == 0 {
		return
	}
	groups := map[ref]*manager{}
	for _, m := range r.survey.Value {
		groups[ref{place{r.project(), lastSegment(m.Zone)}, m.Name}] = m
	}
	maps.Copy(groups, r.listed)
	maps.DeleteFunc(groups, func(group ref, m *manager) bool { return !o.stems.Has(ref{location(group, m), baseName(m)}) })
	o.doubt = r.survey.Err
	asked := 0
	for _, group := range slices.SortedFunc(maps.Keys(groups), byID) {
		t, err := r.witness(ctx, group, groups[group])
		if err != nil {
			o.doubt = err
		} else if t != nil && t.cluster.name != "" {
			o.identity, o.proven = t.cluster, true
			return
		}
		if t != nil || err != nil {
			asked++
		}
		if asked == witnesses {
			break
		}
	}
	o.proven = asked > 0 && o.doubt == nil
}

// witness returns the template of one of the group's machines that is a node of ours, if there is one. Only if that
// template has been deleted does the group's present one speak for it.
func (r *refresh) witness(ctx context.Context, group ref, m *manager) (*template, error) {
	list, err := r.api.members(ctx, group)
	if err != nil {
		return nil, err
	}
	members := membersOf(list)
	i := slices.IndexFunc(members, func(vm member) bool { return r.owner.ids.Has(vm.ProviderID) })
	if i < 0 {
		return nil, nil
	}
	read := func(url string) (*template, error) {
		if t := r.templates[url]; t != nil {
			return t.Value, t.Err
		}
		return r.readTemplate(ctx, url)
	}
	t, err := read(cmp.Or(members[i].template, templateOf(m)))
	if err != nil && kit.FailureOf(err).Code == notFound {
		return read(templateOf(m))
	}
	return t, err
}

func (o *owner) hasNodeAmong(members []member) bool {
	return slices.ContainsFunc(members, func(m member) bool { return o.ids.Has(m.ProviderID) })
}

// vouchesFor reports whether the group's present template has made a node of ours.
func (o *owner) vouchesFor(m *mig) bool {
	return slices.ContainsFunc(m.members, func(vm member) bool { return !m.outdated(vm) && o.ids.Has(vm.ProviderID) })
}

// label says which cluster a group's machines join, where their template names it or has made a node of ours. Only GKE
// keeps a group in one cluster for life, so elsewhere a machine of an earlier template has no Owner.
func (o *owner) label(m *mig, g *cluster.Group) {
	project := location(m.ref, m.manager).project
	var current string
	switch {
	case m.template != nil && m.template.cluster.name != "" && !m.overridesKubeEnv():
		current = m.template.cluster.owner(project)
		if m.template.cluster.isGKE() && !o.rulesOut(m) {
			g.Owner = current
		}
	case !o.vouchesFor(m):
	case o.proven && o.name != "":
		current = o.identity.owner(project)
	default:
		current = "this cluster"
	}
	older := sets.New[string]()
	for _, vm := range m.members {
		if m.outdated(vm) && g.Owner == "" {
			older.Insert(vm.ID)
		}
	}
	for i := range g.Instances {
		if !older.Has(g.Instances[i].ID) {
			g.Instances[i].Owner = current
		}
	}
}

// rulesOut reports whether the group's template names a cluster that is known not to be ours.
func (o *owner) rulesOut(m *mig) bool {
	return m.template != nil && o.name != "" && m.template.cluster.name != "" && !o.is(m.template.cluster)
}

// mayBeOurs spares the calls for a group that is plainly another cluster's.
func (r *refresh) mayBeOurs(m *mig) bool {
	return !r.owner.rulesOut(m) || r.owner.stems.Has(ref{location(m.ref, m.manager), baseName(m.manager)})
}

// sift returns the groups that are this cluster's, and warns of the rest.
func (r *refresh) sift(ctx context.Context, selected []*mig) (ours []*mig) {
	o := &r.owner
	for _, m := range selected {
		last := r.seen[m.ref]
		m.joined = last != nil && last.joined && last.Id == m.Id || o.hasNodeAmong(m.members)
	}
	o.curious = false
	presumed, presuming := r.presume(ctx, selected)
	others, unknown := map[string][]string{}, []string(nil)
	for _, m := range selected {
		_, named := r.selection.named[m.ref]
		switch {
		case m.joined && o.rulesOut(m) && !o.vouchesFor(m):
			m.stopGrowth(kit.Fault(ReasonBadInstanceTemplate, "give the group a template of this cluster",
				"instance template %s makes machines for cluster %s, and this is %s", m.template.name, m.template.cluster,
				o.identity))
		case m.joined:
		case m.template == nil && r.grew[m.ref]:
		case m.template == nil:
			m.fail(m.noGrow) // nothing else shows whose it is
			o.curious = true
		case o.rulesOut(m):
			others[m.template.cluster.String()] = append(others[m.template.cluster.String()], m.ref.name)
			continue
		case o.proven && o.name != "" && o.is(m.template.cluster):
		case o.isElsewhere(m):
			unknown = append(unknown, m.ref.name)
			continue
		case named, o.name != "" && o.is(m.template.cluster):
			r.checkClaim(m, selected)
		case presuming && presumed.is(m.template.cluster) && !r.hasStrangers(m):
		default:
			unknown = append(unknown, m.ref.name)
			continue
		}
		ours = append(ours, m)
	}
	for _, other := range slices.Sorted(maps.Keys(others)) {
		r.warn(kit.Finding(ReasonOtherClustersGroups, "lengthen namePrefix and end it with a hyphen, or correct --nodes",
			"this is cluster %s, so the groups of cluster %s are left alone: %s", o.identity, other, some(others[other])))
	}
	if len(unknown) > 0 {
		o.curious = true
		f := kit.Finding(ReasonOwnerUnknown,
			"check the kube context; then lengthen namePrefix, set cluster-name in --cloud-config, or name this "+
				"cluster's groups in --nodes",
			"groups that nothing shows to be this cluster's are left alone: %s", some(unknown))
		if o.doubt != nil {
			f.Message += " (" + o.doubt.Error() + ")"
		}
		r.warn(f)
	}
	return ours
}

// isElsewhere reports whether a group is GKE's while none of our nodes is in its project. All the nodes of a GKE cluster
// are, so the kube context is another cluster's.
func (o *owner) isElsewhere(m *mig) bool {
	return m.template.cluster.isGKE() && len(o.projects) > 0 && !o.projects.Has(location(m.ref, m.manager).project)
}

// checkClaim looks at a group that only the user's word makes ours. If its cluster has machines and none of them is a
// node here, the kube context may be wrong. A new machine would then join that cluster, take its pods, and be deleted
// for never having joined this one.
func (r *refresh) checkClaim(m *mig, selected []*mig) {
	siblings := slices.DeleteFunc(slices.Clone(selected), func(s *mig) bool {
		named := s.template != nil && s.template.cluster.name != ""
		return s != m && (!named || !s.template.cluster.is(m.template.cluster))
	})
	i := slices.IndexFunc(siblings, r.hasStrangers)
	if i < 0 || slices.ContainsFunc(siblings, func(s *mig) bool { return s.joined }) {
		return
	}
	r.owner.curious = true
	m.stopGrowth(kit.Finding(ReasonOwnerUnknown,
		"check the kube context; if it is right, see why those machines did not join",
		"%s has machines and none of them is a node of this cluster", siblings[i].ref.name))
}

// hasStrangers reports whether a group may have VMs that are no nodes of ours, and that we did not add.
func (r *refresh) hasStrangers(m *mig) bool {
	return !m.joined && !r.grew[m.ref] &&
		(m.read.IsZero() && m.TargetSize > 0 || slices.ContainsFunc(m.members, func(vm member) bool { return vm.exists }))
}

// presume lets a cluster grow that has no node to prove its name. The groups must all name one cluster, or one of
// them the cluster that we run in, and that cluster must have no machine running that is unknown to us. Where no
// template names any cluster, each group is judged alone.
func (r *refresh) presume(ctx context.Context, selected []*mig) (_ identity, ok bool) {
	o := &r.owner
	if o.name != "" || o.doubt != nil && !o.proven {
		return identity{}, false
	}
	var clusters []identity
	for _, m := range selected {
		if m.template != nil && m.template.cluster.name != "" && !slices.ContainsFunc(clusters, m.template.cluster.is) {
			clusters = append(clusters, m.template.cluster)
		}
	}
	if o.proven || len(clusters) == 0 {
		return identity{}, true
	}
	host, err := o.host.Get(r.pace.definition, func() (string, error) {
		name, err := fromMetadata(ctx, "instance/attributes/cluster-name")
		if _, absent := errors.AsType[metadata.NotDefinedError](err); absent {
			return "", nil
		}
		return name, err
	})
	// A group whose template cannot be read may be of a second cluster.
	if err != nil || host == "" && slices.ContainsFunc(selected, r.hidesItsCluster) {
		return identity{}, false
	}
	clusters = slices.DeleteFunc(clusters, func(c identity) bool { return host != "" && c.name != host })
	if len(clusters) != 1 {
		return identity{}, false
	}
	return clusters[0], !slices.ContainsFunc(selected, func(m *mig) bool {
		return m.template != nil && m.template.cluster.is(clusters[0]) && r.hasStrangers(m)
	})
}

// hidesItsCluster reports whether a group's template exists, for all we know, and could not be read.
func (r *refresh) hidesItsCluster(m *mig) bool {
	err := r.templates[templateOf(m.manager)].Err
	return err != nil && kit.FailureOf(err).Code != notFound
}
