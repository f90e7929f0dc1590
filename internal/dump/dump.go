// Package dump reads a cluster from files, such as the output of kubectl get.
//
// It works in three layers. Sources (this file) find named streams of bytes; json.go and yaml.go cut a stream into
// objects, without holding it whole; pipeline.go decodes them and object.go hands them to the Store.
package dump

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Limits on input, all far above what a real cluster gives. Both parsers also refuse nesting deeper than 10,000.
const (
	maxFile     = 16 << 30  // bytes in one file
	maxObject   = 16 << 20  // bytes in one object; etcd takes 1.5 MiB
	maxUntyped  = 512 << 20 // bytes of a list's items that wait for the list to name their kind
	maxObjects  = 2_000_000
	maxWarnings = 20
)

// Dump is a cluster as some files show it.
type Dump struct {
	// Store holds the objects. The kinds that were seen are Known, and the others Absent. The server's version is taken
	// to be that of the newest kubelet.
	Store *cluster.Store
	// Machines are the objects of Cluster API, the Machine API and OpenShift's autoscaler operator.
	Machines []*unstructured.Unstructured
	// Time is the newest timestamp in the objects, or zero if they have none.
	Time time.Time
	// Warnings name what could not be read.
	Warnings []string
}

// reader gathers a Dump. Of two copies of an object it keeps the later one.
type reader struct {
	Dump
	machines map[string]*unstructured.Unstructured
	seen     sets.Set[cluster.Kind]
	version  cluster.Version
	objects  int
	found    bool // a node, a pod or a machine object
	unlisted int  // warnings past maxWarnings
	sniffer  sniffer
}

// Read reads files and folders; "-" is stdin. The namespace is Bellows' own, as for cluster.NewStore. A fault in a file
// that was named is an error. One in a file that was found in a folder is a warning, and the rest is used.
func Read(paths []string, stdin io.Reader, namespace string) (*Dump, error) {
	r := &reader{
		Dump:     Dump{Store: cluster.NewStore(namespace)},
		machines: map[string]*unstructured.Unstructured{},
		seen:     sets.New[cluster.Kind](),
	}
	for _, path := range paths {
		if err := r.readPath(path, stdin); err != nil {
			return nil, errors.New(text.Escape(err.Error()))
		}
	}
	if !r.found {
		cause := "save them with: kubectl get nodes,pods,poddisruptionbudgets -A -o yaml"
		if len(r.Warnings) > 0 {
			cause = r.Warnings[0]
		}
		names := slices.Clone(paths)
		if i := slices.Index(names, "-"); i >= 0 {
			names[i] = stdinName
		}
		return nil, fmt.Errorf("%s: no nodes, pods or machines found; %s", text.Escape(strings.Join(names, ", ")), cause)
	}
	return r.finish(), nil
}

const stdinName = "standard input"

func (r *reader) readPath(path string, stdin io.Reader) error {
	if path == "-" {
		return r.readSource(source{name: stdinName}, stdin)
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	if info, err := f.Stat(); err == nil && info.IsDir() {
		return r.readTree(os.DirFS(path), path)
	}
	return r.readSource(source{name: path}, f)
}

// readTree reads the files of a folder that are named as YAML or JSON. It follows links to files but not to folders.
func (r *reader) readTree(tree fs.FS, root string) error {
	return fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		src := source{name: filepath.Join(root, path), lenient: true}
		switch {
		case err != nil:
			r.warn(fmt.Sprintf("%s: %v", src.name, err))
		case path != "." && strings.HasPrefix(entry.Name(), ".") && entry.IsDir():
			return fs.SkipDir
		case !strings.HasPrefix(entry.Name(), ".") && slices.Contains([]string{".json", ".yaml", ".yml"}, strings.ToLower(filepath.Ext(path))):
			if err := r.readFile(tree, path, src); errors.Is(err, errTooMany) {
				return err
			} else if err != nil {
				r.warn(err.Error() + "; the rest of this file was not read")
			}
		}
		return nil
	})
}

func (r *reader) readFile(tree fs.FS, path string, src source) error {
	if info, err := fs.Stat(tree, path); err == nil && !info.Mode().IsRegular() {
		return nil
	}
	f, err := tree.Open(path)
	if err != nil {
		return fmt.Errorf("%s: %w", src.name, err)
	}
	defer func() { _ = f.Close() }()
	return r.readSource(src, f)
}

// source is where a stream of objects comes from.
type source struct {
	name    string
	lenient bool // an object that cannot be read is skipped with a warning
}

func (r *reader) readSource(src source, in io.Reader) error {
	p := &pipeline{take: func(j job) error {
		err := r.take(j)
		if err != nil && src.lenient && !errors.Is(err, errTooMany) {
			r.warn(fmt.Sprintf("%s: %v", src.name, err))
			return nil
		}
		return err
	}}
	err := split(text.Reader(in), &document{
		take: func(o object) error { return p.add(r.prepare(o)) }, listed: r.listed, sniffer: &r.sniffer,
	})
	// What is still in the pipeline came earlier in the file.
	if err = cmp.Or(p.close(), err); err != nil {
		return fmt.Errorf("%s: %w", src.name, err)
	}
	return nil
}

func (r *reader) warn(message string) {
	switch message = text.Escape(message); {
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
	for _, key := range slices.Sorted(maps.Keys(r.machines)) {
		r.Machines = append(r.Machines, r.machines[key])
	}
	if r.unlisted > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf("%d more files or objects could not be read", r.unlisted))
	}
	return &r.Dump
}
