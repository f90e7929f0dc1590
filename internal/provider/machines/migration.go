package machines

import (
	"cmp"
	"maps"
	"strings"
)

// OpenShift moves from the Machine API to Cluster API one object at a time. Each MachineSet and Machine has a namesake
// in the other API's namespace. One of the two is in charge, and admission refuses changes to the other, its mirror.

// authority is the API that is in charge of a Machine API object and its namesake.
type authority string

const (
	byMachineAPI authority = "MachineAPI"
	byClusterAPI authority = "ClusterAPI"
	migrating    authority = "Migrating"
)

// authorityOf prefers the status, which the controllers obey. The spec only asks for a change. Both are
// empty on a cluster that does not migrate.
func authorityOf(status, spec authority) authority { return cmp.Or(status, spec) }

// original returns the key of the Machine API's namesake of an object, if it could have one.
func (k key) original() (key, bool) {
	return key{MachineAPIGroup, k.kind, machineAPINamespace, k.name},
		k.api == ClusterAPIGroup && k.namespace == clusterAPINamespace
}

// mirrored reports whether a set is OpenShift's copy of one that the other API is in charge of.
func (w *world) mirrored(s *scalable) bool {
	inClusterAPI := key{ClusterAPIGroup, kindSet, clusterAPINamespace, s.key.name}
	original, _ := inClusterAPI.original()
	if w.scalables[original] == nil || w.scalables[inClusterAPI] == nil || !w.sees(original) || !w.sees(inClusterAPI) {
		return false
	}
	if w.scalables[original].handedOver {
		return s.key == original
	}
	return s.key == inClusterAPI
}

// inheritSettings gives each migrated set the annotations that it had in the Machine API, which the migration copies
// without changing their prefix. Those under its own prefix win, and the two limits go together.
func (w *world) inheritSettings() {
	for k, s := range w.scalables {
		original, ok := k.original()
		if !ok {
			continue
		}
		given := map[string]string{}
		if o := w.scalables[original]; o != nil {
			maps.Copy(given, o.annotations)
		}
		maps.Copy(given, s.annotations)
		heir := *s
		heir.annotations = maps.Clone(given)
		for name, value := range given {
			rest, old := strings.CutPrefix(name, MachineAPIGroup)
			if !old || describesNode(name) {
				continue
			}
			delete(heir.annotations, name)
			overruled := given[ClusterAPIGroup+rest] != "" || isLimit(name) && given[ClusterAPIGroup+maxSuffix] != ""
			if !overruled {
				heir.annotations[ClusterAPIGroup+rest] = value
			}
		}
		w.scalables[k] = &heir
	}
}

// keepMirrors protects the Machines that are only mirrors: they cannot be marked.
func (w *world) keepMirrors() {
	authorities := map[key]authority{}
	for _, m := range w.machines {
		if m.authority != "" {
			authorities[m.key] = m.authority
		}
	}
	for i, m := range w.machines {
		original, wanted := m.key, byMachineAPI
		if k, ok := m.original(); ok {
			original, wanted = k, byClusterAPI
		}
		actual := authorities[original]
		if actual == "" || actual == wanted {
			continue
		}
		fix := remedy{
			command: original.kubectl("patch") + ` --type=merge -p '{"spec":{"authoritativeAPI":"` +
				string(wanted) + `"}}'`,
		}
		if actual == migrating {
			fix = remedy{words: "wait for the migration to end"}
		}
		mirror := *m
		mirror.instance.Keep = remediable(ReasonMachineNotAuthoritative, fix,
			"the authoritative API of Machine %s is %.80s, but its MachineSet's is %s, "+
				"so it cannot be marked for deletion",
			m.instance.ID, actual, wanted)
		w.machines[i] = &mirror
	}
}
