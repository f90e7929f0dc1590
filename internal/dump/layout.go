package dump

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// layout is the way in which one tool writes a cluster down.
type layout struct {
	// lacks says what the tool leaves out, and how that bends the answer.
	lacks string
}

var (
	mustGather = &layout{"a must-gather or inspect holds only the namespaces that were gathered, " +
		"by default the platform's: " +
		"without the others' pods, utilization is a lower bound and removals are optimistic"}
	clusterInfo = &layout{"a cluster-info dump has no StatefulSets, Jobs, PodDisruptionBudgets, " +
		"volumes or machines and, without --all-namespaces, " +
		"only the pods of kube-system and one other namespace, so removals may be optimistic"}
	supportBundle = &layout{"a support bundle holds only the namespaces that its collector was given, and no CSINodes: " +
		"utilization may be too low, and limits on attached volumes are not checked"}
	insights = &layout{"an Insights archive holds only a few of the platform's pods, so nodes look almost empty: " +
		"trust its groups and machines, but not its utilization or removals"}
	snapshotz = &layout{"a /snapshotz has no PodDisruptionBudgets, workloads, volumes or group sizes, " +
		"and omits the pods that need a new node, " +
		"so removals may be optimistic and no growth is shown"}

	layouts = []*layout{mustGather, clusterInfo, supportBundle, insights, snapshotz}
)

var (
	readable = regexp.MustCompile(`(?i)\.((json|ya?ml|tar)(\.gz|\.xz)?|tgz|txz|zip)$|/timestamp$`)
	// ignored are hidden files, and the folders in which a must-gather keeps logs and older copies.
	ignored = regexp.MustCompile(
		`/\.[^/]|/(__MACOSX|audit_logs|host_service_logs|network_logs|static-pods|insights-data)/`)

	gatherPath = regexp.MustCompile(
		`^(.*?/)(?:cluster-scoped-resources|namespaces/[^/]+)/(core|apps|batch|policy|[^/]+\.[^/]+)/([^/.]+)(?:/[^/]+)?\.yaml$`)
	bundlePath = regexp.MustCompile(`^(.*/)cluster-resources/(custom-resources/)?([^/]+?)(?:/.+)?\.(?:json|yaml)$`)
	// Of an Insights archive's folders, these are the ones that tell it from any other.
	insightsPath    = regexp.MustCompile(`^(.*/)config/(node|pod/[^/]+)/[^/]+\.json$`)
	clusterInfoPath = regexp.MustCompile(`/replication-controllers\.(json|yaml)$`)
)

// bundleKinds are the lists of a support bundle that matter. Old bundles have bare arrays, which name no kind.
var bundleKinds = map[string]string{
	"nodes": "Node", "namespaces": "Namespace", "pvs": "PersistentVolume",
	"storage-classes": "StorageClass", "pods": "Pod",
	"deployments": "Deployment", "replicasets": "ReplicaSet", "statefulsets": "StatefulSet",
	"daemonsets": "DaemonSet", "jobs": "Job",
	"pvcs": "PersistentVolumeClaim", "pod-disruption-budgets": "PodDisruptionBudget", "services": "Service",
	"configmaps":        "ConfigMap",
	"volumeattachments": "VolumeAttachment", "leases": "Lease", "events": "Event", "priorityclasses": "PriorityClass",
}

// location is what a file's path says about it.
type location struct {
	layout *layout
	// root is the folder that the tool wrote, if it also puts files there that are not objects.
	root  string
	skip  bool
	holds objectType
}

func locate(place string) location {
	if m := bundlePath.FindStringSubmatch(place); m != nil {
		kind, group := bundleKinds[m[3]], m[3][strings.Index(m[3], ".")+1:]
		wanted := kind != "" || m[2] != "" && (slices.Contains(machineGroups, group) || slices.Contains(resources, m[3]) ||
			custom.ByResource(group, strings.TrimSuffix(m[3], "."+group)) != nil)
		return location{supportBundle, m[1], !wanted || strings.HasSuffix(place, "-errors.json"), objectType{kind: kind}}
	}
	if m := gatherPath.FindStringSubmatch(place); m != nil {
		wanted := slices.Contains(cluster.Kinds(), cluster.Kind(m[3])) || custom.ByResource(m[2], m[3]) != nil ||
			slices.Contains(machineGroups, m[2]) ||
			slices.Contains(resources, m[3]+"."+m[2])
		return location{layout: mustGather, root: m[1], skip: !wanted}
	}
	if m := insightsPath.FindStringSubmatch(place); m != nil {
		kind, _, _ := strings.Cut(m[2], "/")
		return location{layout: insights, root: m[1], holds: objectType{"v1", strings.ToUpper(kind[:1]) + kind[1:]}}
	}
	if clusterInfoPath.MatchString(place) {
		return location{layout: clusterInfo}
	}
	return location{}
}

// layoutFolder matches a folder within a layout, from the one that tells the layout downward.
var layoutFolder = regexp.MustCompile(
	`/(config/(node|pod(/[^/]+)?)|cluster-resources/[^/]+|cluster-scoped-resources/[^/]+(/[^/]+)?)$`)

// innermost is as much of a folder's path as may tell a layout: its name, or the few names that a layout gives it.
func innermost(folder string) string {
	return cmp.Or(layoutFolder.FindString(folder), path.Base(folder))
}

// objectPath matches the other files in which a layout keeps objects. They are too plainly named to tell the layout.
var objectPath = regexp.MustCompile(
	`/namespaces/[^/]+/(pods/[^/]+/)?[^/]+\.yaml$|/(config/(pdbs|machines|machineautoscalers)|machinesets)/[^/]+/[^/]+\.json$`)

func (r *reader) noteLayout(l *layout, root string) {
	if l != nil {
		r.layouts.Insert(l)
	}
	if root != "" {
		r.roots.Insert(root)
	}
}

// strayFault is held back until it is known whether its file is one of a layout's many that hold no objects. In a tar
// that shows only at the end.
type strayFault struct{ place, message string }

func (r *reader) fault(src source, cause string) {
	const most = 100_000
	message := src.name + ": " + cause
	switch {
	case !src.stray || objectPath.MatchString(src.place):
		r.warn(message)
	case len(r.strayFaults) < most:
		r.strayFaults = append(r.strayFaults, strayFault{src.place, message})
	}
}

func (r *reader) reportStrays() {
	for _, f := range r.strayFaults {
		inside := false
		for i := range len(f.place) {
			inside = inside || f.place[i] == '/' && r.roots.Has(f.place[:i+1])
		}
		if !inside {
			r.warn(f.message)
		}
	}
}

// readTimestamp reads when a must-gather began and ended.
func (r *reader) readTimestamp(in io.Reader) {
	for lines := bufio.NewScanner(io.LimitReader(in, 4096)); lines.Scan(); {
		if words := strings.Fields(lines.Text()); len(words) >= 3 {
			if t, err := time.Parse("2006-01-02 15:04:05 -0700", strings.Join(words[:3], " ")); err == nil {
				r.noteTime(t.Truncate(time.Second))
			}
		}
	}
}

// reportLayouts says what each layout lacks. Their tools choose namespaces and take minutes, so a controller that is
// missing from one may well exist.
func (r *reader) reportLayouts() {
	for _, l := range layouts {
		if r.layouts.Has(l) {
			r.Warnings = append(r.Warnings, l.lacks)
		}
	}
	if len(r.layouts) == 0 {
		return
	}
	s, missing := r.Store.Snapshot(), sets.New[cluster.Owner]()
	for _, n := range s.Nodes {
		for _, p := range n.Pods {
			if _, found := s.Workloads.Lookup(p.Owner); !found && r.seen.Has(p.Owner.Listed) {
				missing.Insert(p.Owner)
			}
		}
	}
	var names []string
	for owner := range missing {
		r.Store.Apply(cluster.Unreadable{Kind: owner.Listed, Access: cluster.Partial})
		names = append(names, owner.String())
	}
	if len(names) > 0 {
		r.Warnings = append(r.Warnings,
			fmt.Sprintf("the dump lacks the controllers of some pods, which are taken to exist: %s (%d in all)",
				text.Escape(clip(slices.Min(names))), len(names)))
	}
}
