package machines

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

const (
	capi     = ClusterAPIGroup + "/v1beta2"
	capiOld  = ClusterAPIGroup + "/v1beta1"
	mapi     = MachineAPIGroup + "/v1beta1"
	infraAPI = "infrastructure.cluster.x-k8s.io"
)

// obj builds an object by chained calls.
type obj struct{ *unstructured.Unstructured }

func newObj(apiVersion, kind, name string) obj {
	o := obj{&unstructured.Unstructured{}}
	o.SetAPIVersion(apiVersion)
	o.SetKind(kind)
	o.SetName(name)
	o.SetUID(types.UID(kind + "-" + name))
	o.SetGeneration(1)
	if apiVersion == mapi {
		return o.in(machineAPINamespace)
	}
	return o.in("fleet")
}

// sized returns a scalable object with limits of 0 and 10.
func sized(apiVersion, kind, name string, replicas int) obj {
	return bare(apiVersion, kind, name, replicas).limits("0", "10")
}

func bare(apiVersion, kind, name string, replicas int) obj {
	return newObj(apiVersion, kind, name).with("spec.replicas", fmt.Sprint(replicas))
}

func (o obj) in(namespace string) obj {
	o.SetNamespace(namespace)
	return o
}

// with sets the field at a dotted path to a YAML value.
func (o obj) with(path, text string) obj {
	var value any
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		panic(err)
	}
	if err := unstructured.SetNestedField(o.Object, value, strings.Split(path, ".")...); err != nil {
		panic(err)
	}
	return o
}

func (o obj) note(pairs ...string) obj {
	for i := 0; i < len(pairs); i += 2 {
		if err := unstructured.SetNestedField(o.Object, pairs[i+1], "metadata", "annotations", pairs[i]); err != nil {
			panic(err)
		}
	}
	return o
}

func (o obj) replicas() int {
	n, _, _ := unstructured.NestedInt64(o.Object, "spec", "replicas")
	return int(n)
}

func (o obj) limits(lo, hi string) obj {
	api := o.GroupVersionKind().Group
	return o.note(api+minSuffix, lo, api+maxSuffix, hi)
}

func (o obj) marked(value string) obj { return o.note(markKeys(o.GroupVersionKind().Group)[0], value) }

func (o obj) child(kind, name string) obj {
	c := newObj(o.GetAPIVersion(), kind, name).in(o.GetNamespace())
	c.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(o, o.GroupVersionKind())})
	return c
}

func (o obj) set(name string, revision, replicas int) obj {
	return o.child(kindSet, name).with("spec.replicas", fmt.Sprint(replicas)).note(revisionAnnotation, fmt.Sprint(revision))
}

// backedBy gives a pool its infrastructure kind.
func (o obj) backedBy(kind string) obj {
	return o.with("spec.template.spec.infrastructureRef", "{apiGroup: "+infraAPI+", kind: "+kind+", name: p}")
}

// machine returns a running one.
func (o obj) machine(name string) obj {
	return o.child(kindMachine, name).with("spec.providerID", "cloud:///"+name).with("status", "{phase: Running, nodeRef: {name: "+name+"}}")
}

func fleetOf(t testing.TB, c Config, objects ...obj) *cluster.Fleet {
	t.Helper()
	var list []*unstructured.Unstructured
	for _, o := range objects {
		list = append(list, o.Unstructured)
	}
	fleet, err := FleetOf(list, c)
	if err != nil {
		t.Fatal(err)
	}
	return fleet
}

func onlyGroup(t testing.TB, objects ...obj) *cluster.Group {
	t.Helper()
	fleet := fleetOf(t, Config{}, objects...)
	if len(fleet.Groups) != 1 {
		t.Fatalf("got %d groups, want 1; strays %+v, warnings %+v", len(fleet.Groups), fleet.Strays, fleet.Warnings)
	}
	return fleet.Groups[0]
}

// wantFinding checks a finding's reason, and that its message and fix hold some words. No reason means no finding.
func wantFinding(t testing.TB, got *cluster.Finding, reason cluster.Reason, words ...string) {
	t.Helper()
	if got == nil && reason == "" {
		return
	}
	if got == nil || got.Reason != reason {
		t.Fatalf("got %+v, want the reason %q", got, reason)
	}
	for _, word := range words {
		if !strings.Contains(got.Message+"\n"+got.Fix, word) {
			t.Errorf("%+v lacks %q", got, word)
		}
	}
	if words, _ := got.SplitFix(); strings.Contains(words, "kubectl ") {
		t.Errorf("%+v has a command that is not in its Command", got)
	}
}

func onlyWarning(t testing.TB, fleet *cluster.Fleet) *cluster.Finding {
	t.Helper()
	if len(fleet.Warnings) > 1 {
		t.Fatalf("got several warnings: %+v", fleet.Warnings)
	} else if len(fleet.Warnings) == 0 {
		return nil
	}
	return &fleet.Warnings[0]
}
