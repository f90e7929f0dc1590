package gce

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// mig is a managed instance group as one refresh saw it. Nothing changes it afterwards.
type mig struct {
	ref ref
	limits
	*manager

	unlisted bool      // its zone could not be listed, so the manager is an old one
	template *template // nil if it has never been read
	machine  *compute.MachineType
	members  []member
	read     time.Time // when members was true; zero if it is in doubt
	joined   bool      // one of its machines has been a node of ours
	// fault says why its machines or its cluster are unknown, and noGrow why it must get no new machine.
	fault, noGrow *cluster.Finding
}

// fail keeps the first fault.
func (m *mig) fail(why *cluster.Finding) { m.fault = cmp.Or(m.fault, why) }

// stopGrowth keeps the first reason.
func (m *mig) stopGrowth(why *cluster.Finding) { m.noGrow = cmp.Or(m.noGrow, why) }

// location is where a group's machines are listed. --nodes may give the project's number, where they have its ID.
func location(group ref, m *manager) place {
	if self, ok := parseRef(groupURL, m.SelfLink); ok {
		return self.place
	}
	return group.place
}

// atRest reports whether the group is doing nothing to any machine.
func (m *mig) atRest() bool { return m.Status != nil && m.Status.IsStable }

// busy reports whether news is to be expected soon.
func (m *mig) busy() bool {
	return slices.ContainsFunc(m.members, func(vm member) bool {
		return vm.State == cluster.Creating || vm.State == cluster.Deleting
	})
}

// templateOf returns the URL of the template that new machines get. A version with a size is a canary.
func templateOf(m *manager) string {
	for _, v := range m.Versions {
		if size := v.TargetSize; v.InstanceTemplate != "" && (size == nil || size.Fixed == 0 && size.Percent == 0) {
			return v.InstanceTemplate
		}
	}
	return m.InstanceTemplate
}

var counterPattern = regexp.MustCompile(`-#+(\[[0-9]+\])?$`)

// baseName is what comes before the last hyphen in the names of a group's machines.
func baseName(m *manager) string {
	return cmp.Or(counterPattern.ReplaceAllString(m.BaseInstanceName, ""), m.Name)
}

// member is a managed instance. Its ID is its provider ID.
type member struct {
	cluster.Instance

	url      string
	template string // the URL of the one that it was made from; empty if the group does not say
	exists   bool   // it has a VM
	stopped  bool   // it is kept in the standby pool, outside the target
}

func membersOf(list []*compute.ManagedInstance) (members []member) {
	for _, in := range list {
		vm, ok := parseRef(instanceURL, in.Instance)
		if !ok {
			continue
		}
		m := member{url: in.Instance, exists: in.InstanceStatus != "", stopped: in.TargetStatus == "STOPPED"}
		m.ID, m.ProviderID, m.Hostname = vm.providerID(), vm.providerID(), vm.name
		if in.Version != nil {
			m.template = in.Version.InstanceTemplate
		}
		switch in.CurrentAction {
		case "DELETING", "ABANDONING":
			m.State = cluster.Deleting
			if all := lastErrors(in); len(all) > 0 {
				f := combined(all)
				m.Held = kit.Finding(ReasonDeleteFailing, "", "its group's last attempt on it failed: %s", f.Message)
			}
		case "CREATING", "CREATING_WITHOUT_RETRIES", "RECREATING":
			m.State, m.Failure = cluster.Creating, lastFailure(in)
			if m.Failure != nil {
				m.State = cluster.Failed
			}
		}
		if in.TargetStatus == "SUSPENDED" {
			m.Keep = standby(vm.name, "suspended")
		}
		members = append(members, m)
	}
	slices.SortFunc(members, func(a, b member) int { return cmp.Compare(a.ID, b.ID) })
	return members
}

func standby(name, how string) *cluster.Finding {
	return kit.Finding(ReasonStandbyMachine, "", "its group keeps machine %s %s", name, how)
}

func lastErrors(in *compute.ManagedInstance) (all []cloudError) {
	if in.LastAttempt == nil || in.LastAttempt.Errors == nil {
		return nil
	}
	for _, e := range in.LastAttempt.Errors.Errors {
		all = append(all, cloudError{e.Code, e.Message})
	}
	return all
}

// lastFailure says why a machine is not coming up. An error may linger from before an attempt that worked, and the
// group itself waits out a rate limit.
func lastFailure(in *compute.ManagedInstance) *cluster.Failure {
	all := lastErrors(in)
	if len(all) == 0 || in.InstanceStatus == "RUNNING" {
		return nil
	}
	f := combined(all)
	if f.Kind == cluster.Retry ||
		f.Kind == cluster.Other && !slices.Contains([]string{"", "PROVISIONING", "STAGING"}, in.InstanceStatus) {
		return nil
	}
	return f
}

func (m *mig) overridesKubeEnv() bool {
	patch := m.AllInstancesConfig
	return patch != nil && patch.Properties != nil && patch.Properties.Metadata["kube-env"] != ""
}

// outdated reports whether a machine was made from another template than the one that new machines get.
func (m *mig) outdated(vm member) bool {
	return vm.template != "" && lastSegment(vm.template) != lastSegment(templateOf(m.manager))
}

func (m *mig) stopped() (strays []cluster.Stray) {
	for _, vm := range m.members {
		if vm.stopped {
			strays = append(strays, cluster.Stray{Instance: vm.Instance, Why: *standby(vm.Hostname, "stopped")})
		}
	}
	return strays
}

func (r *refresh) group(m *mig) *cluster.Group {
	g := &cluster.Group{ID: m.ref.id(), Min: m.min, Max: m.max, Fault: m.fault, NoGrow: m.noGrow, Atomic: m.isSlice()}
	g.Instances, g.Target = overlay(m.manager, m.withUpkeep(), r.changes[m.ref], r.began)
	g.NoShrink = kit.Unsettled(r.changes[m.ref], r.began)
	r.owner.label(m, g)
	if m.Status != nil && m.Status.Autoscaler != "" {
		r.warn(kit.Fault(ReasonSecondAutoscaler,
			"gcloud compute instance-groups managed stop-autoscaling "+m.ref.name+" --zone "+m.ref.zone,
			"a Compute Engine autoscaler also resizes %s, and does not drain its nodes", m.ref.name))
	}
	t := m.template
	if t == nil {
		return g
	}
	g.Definition, g.Options, g.Price = t.definition, t.options, r.config.price(m)
	settings, warnings := kit.ReadSettings(m.ref.name, t.settings)
	g.Settings, g.Spot = settings, t.spot
	for i := range warnings {
		r.warn(&warnings[i])
	}
	if m.machine != nil {
		g.Template = t.node(m.ref.zone, m.machine)
	}
	for _, what := range t.ignored {
		r.warn(kit.Finding(ReasonSettingIgnored, "correct or remove it", "instance template %s: %s", t.name, what))
	}
	if m.overridesKubeEnv() ||
		m.InstanceFlexibilityPolicy != nil && len(m.InstanceFlexibilityPolicy.InstanceSelections) > 0 {
		r.warn(kit.Finding(ReasonSettingIgnored, "keep one node in the group, or move the setting into the template",
			"%s overrides its template's machine type or kube-env, so its first node may not be as expected", m.ref.name))
	}
	return g
}
