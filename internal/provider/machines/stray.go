package machines

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

func (w *world) stray(in cluster.Instance, why *cluster.Finding) {
	in.Keep = nil
	w.fleet.Strays = append(w.fleet.Strays, cluster.Stray{Instance: in, Why: *why})
}

// explainLoose makes strays of the machines that have no owner in view.
func (w *world) explainLoose(loose []*machine) {
	originals := map[string]bool{}
	for _, m := range loose {
		if m.api == MachineAPIGroup {
			originals[m.name] = true
		}
	}
	for _, m := range loose {
		switch {
		case m.api == ClusterAPIGroup && m.namespace == clusterAPINamespace && originals[m.name]: // OpenShift's mirror
		case m.owner.name != "":
			w.stray(m.instance, w.ownerGone(m.key, m.owner))
		case m.controlPlane:
			w.stray(m.instance, finding(cluster.ReasonControlPlane, "",
				"Machine %s belongs to the control plane, which is not autoscaled", m.instance.ID))
		default:
			w.stray(m.instance,
				finding(ReasonNoMachineSet, "replace it with a machine from a MachineSet, or label it for one to adopt",
					"Machine %s is owned by no MachineSet", m.instance.ID))
		}
	}
}

func (w *world) ownerGone(k key, o owner) *cluster.Finding {
	if why := w.whyUnread(o.api, o.kind, o.namespace); why != nil {
		return why
	}
	if !w.sees(o.key) {
		return w.outOfView(o.key)
	}
	if w.scalables[o.key] != nil {
		return remediable(ReasonOwnerGone,
			remedy{command: k.kubectl("patch") + ` --type=merge -p '{"metadata":{"ownerReferences":null}}'`},
			"%s is owned by an earlier %s with another UID, and the present one has not adopted it", k, o.key)
	}
	return finding(ReasonOwnerGone,
		"restore the "+o.kind+", or include it in the dump", "%s is owned by %s, which was not found", k, o.key)
}

func (w *world) outOfView(k key) *cluster.Finding {
	var fix string
	switch {
	case w.config.Flavour == OpenShift && w.config.NoClusterAPI && k.api == ClusterAPIGroup:
		fix = "unset OPENSHIFT_CLUSTERAPI_DISABLE"
	case w.config.Flavour == OpenShift || !slices.Contains(w.apis(), k.api):
		fix = "run with --cloud-provider=clusterapi and CAPI_GROUP=" + k.api
	default:
		fix = "add --node-group-auto-discovery=clusterapi:namespace=" + k.namespace
	}
	return finding(ReasonMachineOutOfView, fix, "%s of %s is out of view: groups come from %s", k, k.api, w.view())
}

// unmatched is the verdict on a node that matches no Machine.
func (w *world) unmatched() *cluster.Finding {
	for _, api := range w.apis() {
		for _, namespace := range w.namespaces(api) {
			if why := w.whyUnread(api, kindMachine, namespace); why != nil {
				return why
			}
		}
	}
	return finding(cluster.ReasonNoMachine,
		"if it has a Machine elsewhere, check --cloud-provider, CAPI_GROUP, "+
			"--cloud-config and the namespace in --node-group-auto-discovery",
		"no Machine of %s matches it", w.view())
}

// whyNoGroup says why a topmost object is not autoscaled, or returns nil if it is.
func (w *world) whyNoGroup(g *group) *cluster.Finding {
	switch {
	case !w.sees(g.key):
		return w.outOfView(g.key)
	case g.owner.name != "":
		return w.ownerGone(g.key, g.owner)
	case g.handedOver:
		return finding(ReasonHandedOver,
			"run with --cloud-provider=openshift, without OPENSHIFT_CLUSTERAPI_DISABLE, and with access to "+
				ClusterAPIGroup,
			"%s has handed over to Cluster API, whose MachineSet %s/%s is not in view", g.key, clusterAPINamespace, g.key.name)
	case !w.discovers(g.scalable):
		term := "namespace=" + g.key.namespace
		if g.cluster != "" {
			term += ",clusterName=" + g.cluster
		}
		return finding(ReasonNotDiscovered, "add --node-group-auto-discovery=clusterapi:"+term,
			"%s matches no --node-group-auto-discovery (%s)", g.key, strings.Join(w.config.Discovery, " or "))
	}
	s := &settings{scalable: g.scalable}
	if _, hi := s.limits(); hi > 0 || len(s.bad) > 0 {
		return nil
	}
	return g.whyNoLimits()
}

func (g *group) whyNoLimits() *cluster.Finding {
	lo, hi := min(1, g.target()), max(2*g.target(), 3)
	// annotate proposes the limits that the user gave in the wrong place, if they are sound.
	annotate := func(from *scalable, api string) remedy {
		misplaced := *from
		misplaced.key.api = api
		s := &settings{scalable: &misplaced}
		if l, h := s.limits(); h > 0 && len(s.bad) == 0 {
			lo, hi = l, h
		}
		limits := fmt.Sprintf("%s=%d %s=%d", g.key.api+minSuffix, lo, g.key.api+maxSuffix, hi)
		return remedy{command: g.key.kubectl("annotate") + " --overwrite " + limits}
	}
	if strings.TrimSpace(g.annotations[g.key.api+maxSuffix]) != "" {
		return remediable(ReasonMaximumIsZero, annotate(g.scalable, g.key.api), "%s has a maximum size of 0", g.key)
	}
	for _, name := range slices.Sorted(maps.Keys(g.annotations)) {
		if api, _, _ := strings.Cut(name, "/"); isLimit(name) && api != g.key.api {
			return remediable(ReasonLimitsWrongPrefix, annotate(g.scalable, api),
				"the size annotations of %s start with %s, but its API is %s", g.key, api, g.key.api)
		}
	}
	for _, s := range g.sets {
		if s.annotations[g.key.api+maxSuffix] != "" {
			return remediable(ReasonLimitsOnOwnedSet, annotate(s, g.key.api),
				"the size annotations are on %s, but belong on its owner %s", s.key, g.key)
		}
	}
	if g.key.api == MachineAPIGroup {
		return remediable(ReasonNoSizeLimits,
			remedy{"create a MachineAutoscaler for it, or run", annotate(g.scalable, g.key.api).command},
			"%s has no size limits: no MachineAutoscaler has annotated it", g.key)
	}
	return remediable(ReasonNoSizeLimits, annotate(g.scalable, g.key.api),
		"%s has no annotation for its maximum size", g.key)
}
