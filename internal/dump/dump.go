// Package dump reads a cluster from files: the output of kubectl get, and the folders and archives of support tools.
//
// It works in three layers. source.go finds named streams of bytes, with layout.go to say what a path holds; json.go
// and yaml.go cut a stream into objects, without holding it whole; pipeline.go decodes them and object.go hands them
// to the Store.
package dump

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Dump is a cluster as some files show it.
type Dump struct {
	// Store holds the objects. The kinds that were seen are Known, and the others Absent. The server's version is taken
	// to be that of the newest kubelet.
	Store *cluster.Store
	// Machines are the objects of Cluster API, the Machine API and OpenShift's autoscaler operator.
	Machines []*unstructured.Unstructured
	// Resources are KubeDeschedulers and OpenShift's Infrastructure and Scheduler. Policies are the ConfigMaps that may
	// hold a descheduling policy.
	Resources []*unstructured.Unstructured
	Policies  []*corev1.ConfigMap
	// Time is the newest timestamp in the objects, or zero if they have none.
	Time time.Time
	// Warnings name what could not be read, and what this kind of dump lacks.
	Warnings []string

	// Deployments are those that may run an autoscaler, and Status is the text of its status ConfigMap.
	Deployments []*appsv1.Deployment
	Status      string
	// Journal is the stored journal, if that status is Bellows'.
	Journal string

	// Of files, only a snapshot fills these. Home is the namespace that was Bellows' own.
	Fleet      *cluster.Fleet
	Autoscaler *Autoscaler
	Home       string
	// Inferred says that Fleet was worked out from the nodes, as no provider gave any groups.
	Inferred bool

	aside     []apiObject              // for Rehome
	templates map[string]*cluster.Node // of a /snapshotz, by what identify gives for their groups
}

// Options steer a read.
type Options struct {
	// Namespace is Bellows' own, as for cluster.NewStore.
	Namespace string
	// Progress, if set, is told very often how many bytes and objects have been read.
	Progress func(bytes int64, objects int)
	// NoCluster accepts input that has no node, pod or machine.
	NoCluster bool
	// Tap, if set, is shown each object that the Store is given.
	Tap func(cluster.Delta)
}

// reader gathers a Dump. Of two copies of an object it keeps the newer one or, if that is unknown, the later one.
type reader struct {
	Dump
	bareBudgets []*policyv1.PodDisruptionBudget // written without a status
	Options
	machines  map[string]*unstructured.Unstructured
	revisions map[objectKey]uint64
	seen      sets.Set[cluster.Kind]
	types     map[objectType]error // what is wrong with each that has no Go type
	oldest    time.Time            // of the built-in objects' creations
	version   cluster.Version
	found     bool // a node, a pod or a machine object
	unlisted  int  // warnings past maxWarnings
	sniffer   sniffer
	foot      *foot // of a snapshot

	statusTime, journalTime time.Time // when Status and Journal were written

	// uncut and cut buffer a file's text before and after the logCutter. They serve every file, since a folder may have
	// one for each pod.
	uncut, cut *bufio.Reader

	layouts     sets.Set[*layout]
	roots       sets.Set[string]
	strayFaults []strayFault

	objects, files         int
	packed, unpacked, text int64 // bytes: as given, out of decompressors, and parsed
}

// Read reads files, archives and folders; "-" is stdin. A fault in the only file is an error. One in a file among
// others is a warning, and the rest is used.
func (o Options) Read(paths []string, stdin io.Reader) (*Dump, error) {
	r := &reader{
		Dump: Dump{Store: cluster.NewStore(o.Namespace), templates: map[string]*cluster.Node{}}, Options: o,
		machines: map[string]*unstructured.Unstructured{}, revisions: map[objectKey]uint64{},
		types: map[objectType]error{},
		seen:  sets.New[cluster.Kind](), layouts: sets.New[*layout](), roots: sets.New[string](),
		uncut: bufio.NewReaderSize(nil, 32<<10), cut: bufio.NewReaderSize(nil, 64<<10),
	}
	for i, path := range paths {
		if err := r.readPath(source{name: path, place: fmt.Sprint("/", i), lenient: len(paths) > 1}, stdin); err != nil {
			return nil, errors.New(text.Escape(err.Error()))
		}
	}
	r.reportStrays()
	if !r.found && !o.NoCluster {
		cause := "save them with: kubectl get nodes,pods,poddisruptionbudgets -A -o yaml"
		if len(r.Warnings) > 0 {
			cause = r.Warnings[0]
		}
		names := slices.Clone(paths)
		if len(names) > 3 {
			names = append(names[:2], fmt.Sprintf("and %d more", len(paths)-2))
		}
		if i := slices.Index(names, "-"); i >= 0 {
			names[i] = stdinName
		}
		return nil, fmt.Errorf("%s: no nodes, pods or machines found; %s", text.Escape(strings.Join(names, ", ")), cause)
	}
	return r.finish(), nil
}

func (r *reader) progress() {
	if r.Progress != nil {
		r.Progress(max(r.text, r.unpacked), r.objects)
	}
}

func (r *reader) readText(src source, in io.Reader) error {
	if strings.HasSuffix(src.place, "/timestamp") {
		r.readTimestamp(in)
		return nil
	}
	p := &pipeline{take: func(j job) error {
		err := r.take(j)
		if _, fatal := errors.AsType[fatalError](err); err != nil && src.lenient && !fatal {
			r.fault(src, err.Error())
			return nil
		}
		return err
	}}
	counted := tally{in, func(n int64) error {
		r.text += n
		r.progress()
		return nil
	}}
	warn := func(cause string) { r.fault(src, cause) }
	r.uncut.Reset(text.Reader(counted))
	logs := &logCutter{in: r.uncut, fruit: new(int), warn: warn}
	out := &sink{listed: r.listed, warn: warn, sniffer: &r.sniffer, fruit: logs.fruit, unfinished: sets.New[string]()}
	out.take = func(o object) error {
		*logs.fruit++
		if o.kind == "" {
			o.objectType = src.fallback
		}
		return p.add(r.prepare(o))
	}
	r.cut.Reset(logs)
	err := split(r.cut, &document{sink: out})
	for _, kind := range sets.List(out.unfinished) {
		warn("the " + clip(cmp.Or(kind, "list")) + " is cut short: its metadata.continue asks for a further page, " +
			"whose objects are missing; save it with kubectl get, which reads every page")
	}
	if logs.found {
		r.noteLayout(clusterInfo, "")
	}
	if err == nil && src.fallback.kind != "" {
		r.listed(src.fallback)
	}
	// What is still in the pipeline came earlier in the file.
	if err = cmp.Or(p.close(), err); r.Fleet != nil && r.foot == nil {
		return fatalf("%v", cmp.Or(err, errSnapshotCut))
	}
	return err
}

func (r *reader) warn(message string) {
	message = text.Escape(message)
	switch {
	case slices.Contains(r.Warnings, message):
	case len(r.Warnings) < maxWarnings:
		r.Warnings = append(r.Warnings, message)
	default:
		r.unlisted++
	}
}

func (r *reader) finish() *Dump {
	for kind := range r.seen {
		r.Store.Apply(cluster.Listed{Kind: kind})
	}
	r.Store.Apply(cluster.VersionSeen{Version: r.version})
	r.fillGaps()
	r.checkAges()
	for _, key := range slices.Sorted(maps.Keys(r.machines)) {
		r.Machines = append(r.Machines, r.machines[key])
	}
	if r.unlisted > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf("%d more files or objects could not be read", r.unlisted))
	}
	if r.foot != nil {
		r.restore()
	}
	r.reportLayouts()
	return &r.Dump
}
