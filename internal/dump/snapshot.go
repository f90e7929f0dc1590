package dump

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// snapshotVersion is the format that is written. testdata has a sample of each.
const snapshotVersion = 1

// A snapshot is gzipped JSON, an object a line: a head, the cluster's objects, its groups and a foot.
var (
	headType  = objectType{ownAPI, "Snapshot"}
	groupType = objectType{ownAPI, "SnapshotGroup"}
	footType  = objectType{ownAPI, "SnapshotEnd"}
)

func (t objectType) meta() metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: t.apiVersion, Kind: t.kind}
}

type head struct {
	metav1.TypeMeta
	Version int `json:"version"`
}

type savedGroup struct {
	metav1.TypeMeta
	Group *cluster.Group `json:"group"`
}

// foot holds what is known only once everything has been read.
type foot struct {
	metav1.TypeMeta
	Time          time.Time               `json:"time"`
	Namespace     string                  `json:"namespace"`
	Minor         cluster.Version         `json:"kubernetesMinor"`
	Access        map[cluster.Kind]string `json:"access"`
	Autoscaler    *Autoscaler             `json:"autoscaler,omitempty"`
	Owner         string                  `json:"owner,omitempty"`
	GPULabel      string                  `json:"gpuLabel,omitempty"`
	Strays        []cluster.Stray         `json:"strays,omitempty"`
	Unmatched     *cluster.Finding        `json:"unmatched,omitempty"`
	FleetWarnings []cluster.Finding       `json:"groupWarnings,omitempty"`
	Warnings      []string                `json:"warnings,omitempty"`
}

var accessNames = []string{
	cluster.Absent: "absent", cluster.Known: "known", cluster.Unserved: "unserved",
	cluster.Forbidden: "forbidden", cluster.Loading: "loading", cluster.Partial: "partial",
}

// Writer writes a snapshot while the cluster is being read, so that it never holds the objects.
type Writer struct {
	zip *gzip.Writer
	in  jsontext.Decoder
	out *jsontext.Encoder
	err error // the first, which Close reports
}

// NewWriter starts a snapshot.
func NewWriter(out io.Writer) *Writer {
	w := &Writer{zip: gzip.NewWriter(out)}
	w.out = jsontext.NewEncoder(text.JSONWriter(w.zip), syntax...)
	w.write(head{headType.meta(), snapshotVersion}, nil)
	return w
}

func (w *Writer) write(value any, kept shape) {
	if w.err != nil {
		return
	}
	var whole []byte
	whole, w.err = json.Marshal(value)
	if w.err == nil {
		w.in.Reset(bytes.NewBuffer(whole), syntax...)
		w.err = kept.filter(w.out, &w.in)
	}
}

// Add takes each change that the Store is given.
func (w *Writer) Add(d cluster.Delta) {
	switch d := d.(type) {
	case cluster.Put:
		w.put(d.Object)
	case cluster.Listed:
		if d.Keys != nil {
			w.err = cmp.Or(w.err, fmt.Errorf("the list of %s expired while it was being read; try again", d.Kind))
		}
	}
}

func (w *Writer) put(o runtime.Object) {
	if t := custom.TypeOf(o); t != nil { // its struct has only what the model reads
		w.write(t.Trim(o.(custom.Object)), nil)
		return
	}
	kind := reflect.TypeOf(o).Elem().Name()
	b, known := builtins[strings.ToLower(kind)]
	if named, ok := o.(metav1.Object); !ok || !known ||
		b.listed == cluster.ConfigMaps && named.GetName() != cluster.PriorityConfigMap {
		return
	}
	kept := allowed[b.listed]
	if kept == nil {
		w.err = cmp.Or(w.err, fmt.Errorf("nothing says what a snapshot may hold of %s", b.listed))
		return
	}
	if cluster.HoldsTemplate(o) {
		kept = kept.and("template", podTemplate).and("spec", kept["spec"].and("template", podTemplate))
	}
	// The items of a list have no type of their own.
	t := o.GetObjectKind()
	defer t.SetGroupVersionKind(t.GroupVersionKind())
	t.SetGroupVersionKind(schema.GroupVersionKind{Group: b.group, Version: "v1", Kind: kind})
	w.write(o, kept)
}

// Close ends the snapshot of a Dump, whose Fleet must be set. The namespace is Bellows' own.
func (w *Writer) Close(d *Dump, namespace string) error {
	for _, g := range d.Fleet.Groups {
		w.write(savedGroup{groupType.meta(), g}, nil)
	}
	for _, u := range d.Resources {
		if u.GetKind() == "Scheduler" {
			w.write(u, schedulerShape)
		}
	}
	s := d.Store.Snapshot()
	end := foot{
		TypeMeta: footType.meta(), Time: d.Time.UTC(), Namespace: namespace, Minor: s.Version,
		Access:     map[cluster.Kind]string{},
		Autoscaler: d.Autoscaler, Owner: d.Fleet.Owner, GPULabel: d.Fleet.GPULabel,
		Strays: d.Fleet.Strays, Unmatched: d.Fleet.Unmatched, FleetWarnings: d.Fleet.Warnings, Warnings: d.Warnings,
	}
	for kind, access := range s.Access {
		end.Access[kind] = accessNames[access]
	}
	w.write(end, nil)
	return cmp.Or(w.err, w.zip.Close())
}

var errSnapshotCut = errors.New("the snapshot is cut short")

// takeSaved reads a line of a snapshot that is not a Kubernetes object. No part of one can be done without.
func (r *reader) takeSaved(o object) error {
	var line struct {
		foot
		Version int            `json:"version"`
		Group   *cluster.Group `json:"group"`
	}
	err := json.Unmarshal(o.json, &line)
	switch {
	case o.objectType == headType && line.Version != snapshotVersion:
		return fatalf("it is a snapshot of version %d, and this release reads version %d", line.Version, snapshotVersion)
	case o.objectType == headType:
		r.Fleet, r.foot, r.found = &cluster.Fleet{}, nil, true
	case err != nil || r.Fleet == nil || o.objectType == groupType && !sound(line.Group):
		return fatalf("line %d: the snapshot is damaged", o.line)
	case o.objectType == groupType:
		r.Fleet.Groups = append(r.Fleet.Groups, line.Group)
	default:
		r.foot = &line.foot
	}
	return nil
}

// sound reports whether a group has everything that the model takes for granted.
func sound(g *cluster.Group) bool {
	if g == nil || g.ID == "" || min(g.Min, g.Max, g.Target) < 0 || g.Target > maxObjects {
		return false
	}
	if slices.ContainsFunc(g.Instances, func(i cluster.Instance) bool {
		return i.State == cluster.Failed && i.Failure == nil
	}) {
		return false
	}
	return g.Template == nil ||
		!slices.Contains(g.Template.Slices, nil) && !slices.ContainsFunc(g.Template.Pods, func(p *cluster.Pod) bool {
			return p == nil || p.Class == nil || p.Holds == nil || !strings.HasPrefix(p.Key, p.Namespace+"/")
		})
}

// restore lets a snapshot's word outweigh what its objects suggest.
func (r *reader) restore() {
	f := r.foot
	r.Time, r.Home, r.Autoscaler = f.Time, f.Namespace, f.Autoscaler
	r.Fleet.Owner, r.Fleet.GPULabel = f.Owner, f.GPULabel
	r.Fleet.Strays = f.Strays
	r.Fleet.Unmatched = f.Unmatched
	r.Fleet.Warnings = f.FleetWarnings
	r.Store.Apply(cluster.VersionSeen{Version: f.Minor})
	for kind, name := range f.Access {
		if access := cluster.Access(slices.Index(accessNames, name)); access == cluster.Partial ||
			access > 0 && !r.seen.Has(kind) {
			r.Store.Apply(cluster.Unreadable{Kind: kind, Access: access})
		}
	}
	for _, warning := range f.Warnings {
		r.Warnings = append(r.Warnings, text.Escape(warning))
	}
}
