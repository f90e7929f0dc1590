package gce

import (
	"context"
	"reflect"
	"slices"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// refresh is one reading of the cloud. Each stage makes its calls in parallel, so its length hardly depends on the
// number of groups.
type refresh struct {
	*Provider

	began time.Time
	// The Provider's written, grown and unseen, as they were when it began.
	stale, grew map[ref]bool
	changes     kit.Writes[ref]

	listed   map[ref]*manager // all the groups of the zones that could be listed
	warnings []cluster.Finding
}

func (r *refresh) warn(f *cluster.Finding) {
	if !slices.Contains(r.warnings, *f) {
		r.warnings = append(r.warnings, *f)
	}
}

func (r *refresh) run(ctx context.Context) (*cluster.Fleet, []*mig, error) {
	r.warnings = slices.Clone(r.config.ignored)
	selected, err := r.discover(ctx)
	if err != nil {
		return nil, nil, err
	}
	r.readTemplates(ctx, selected)
	r.identify(ctx)
	kit.InParallel(selected, func(m *mig) {
		if r.mayBeOurs(m) {
			r.readMembers(ctx, m)
		}
	})
	ours := r.sift(ctx, selected)
	r.readMachineTypes(ctx, ours)
	if err := ctx.Err(); err != nil {
		return nil, nil, &cluster.Failure{Kind: cluster.Retry, Message: "reading the groups: " + err.Error()}
	}
	r.seen = make(map[ref]*mig, len(selected))
	for _, m := range selected {
		r.seen[m.ref] = m
	}

	fleet := &cluster.Fleet{GPULabel: gpuLabel, Unmatched: kit.Fault(cluster.ReasonNoMachine,
		"if it should be autoscaled, cover its instance group with --nodes or --node-group-auto-discovery; "+
			"other zones need --regional",
		"it is in none of the instance groups that are autoscaled")}
	for _, m := range ours {
		r.sizeSlice(m)
		fleet.Groups = append(fleet.Groups, r.group(m))
		fleet.Strays = append(fleet.Strays, m.stopped()...)
	}
	r.noteUpgrades(ctx, ours, fleet.Groups)
	fleet.Warnings = r.warnings
	return fleet, ours, nil
}

func (r *refresh) readTemplates(ctx context.Context, migs []*mig) {
	var urls []string
	for _, m := range migs {
		urls = append(urls, templateOf(m.manager))
	}
	r.templates.Stock(urls, r.pace.definition, func(url string) (*template, error) { return r.readTemplate(ctx, url) })
	for i, m := range migs {
		t := r.templates[urls[i]]
		m.template = t.Value
		switch last := r.seen[m.ref]; {
		case t.Err != nil:
			m.stopGrowth(unreadable(t.Err))
			// A template never changes, so what it said of the group's cluster and options still holds.
			if last != nil && last.Id == m.Id && templateOf(last.manager) == urls[i] {
				m.template = last.template
			}
		case t.Value.err != nil:
			m.stopGrowth(kit.Fault(ReasonBadInstanceTemplate, "give the group a corrected template",
				"instance template %s: %v", t.Value.name, t.Value.err))
		}
	}
}

func (p *Provider) readTemplate(ctx context.Context, url string) (*template, error) {
	t, err := p.api.template(ctx, url)
	if err != nil {
		return nil, err
	}
	return newTemplate(t), nil
}

// readMembers makes no call for a group that is empty, or at rest and as it was a short while ago.
func (r *refresh) readMembers(ctx context.Context, m *mig) {
	last := r.seen[m.ref]
	if last != nil {
		m.members = last.members
	}
	quiet := !r.stale[m.ref] && len(r.changes[m.ref]) == 0 && m.atRest() && (last == nil || !last.busy())
	switch {
	case m.unlisted:
	case quiet && m.TargetSize+m.TargetSuspendedSize+m.TargetStoppedSize == 0:
		m.members, m.read = nil, r.began
	case quiet && last != nil && r.began.Sub(last.read) < r.pace.members && reflect.DeepEqual(last.manager, m.manager):
		m.read = last.read
	default:
		if list, err := r.api.members(ctx, m.ref); err != nil {
			m.fail(unreadable(err))
		} else {
			m.members = membersOf(list)
			m.read = r.began
			m.noteBulkFailure()
		}
	}
}

func (r *refresh) readMachineTypes(ctx context.Context, migs []*mig) {
	migs = slices.DeleteFunc(slices.Clone(migs), func(m *mig) bool { return m.template == nil || m.template.err != nil })
	var types []ref
	for _, m := range migs {
		types = append(types, ref{m.ref.place, m.template.machineType})
	}
	r.machineTypes.Stock(types, r.pace.definition, func(t ref) (*compute.MachineType, error) {
		if custom := customType(t.name); custom != nil {
			return custom, nil
		}
		return r.api.machineType(ctx, t)
	})
	for i, m := range migs {
		if t := r.machineTypes[types[i]]; t.Err == nil {
			m.machine = t.Value
		} else if kit.FailureOf(t.Err).Kind == cluster.Configuration {
			m.stopGrowth(kit.Fault(ReasonBadInstanceTemplate,
				"give the group a template with a machine type that the zone offers",
				"instance template %s names machine type %s, which %s does not offer", m.template.name, types[i].name, m.ref.zone))
		} else {
			m.stopGrowth(unreadable(t.Err))
		}
	}
}
