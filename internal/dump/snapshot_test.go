package dump

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/randfill"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/cluster/layered"
)

// save returns the text of a snapshot of the input.
func save(t *testing.T, input string, fleet *cluster.Fleet) (*Dump, string) {
	t.Helper()
	var b bytes.Buffer
	w := NewWriter(&b)
	d, err := Options{Namespace: "kube-system", Tap: w.Add}.Read([]string{"-"}, strings.NewReader(input))
	if err != nil {
		t.Fatal(err)
	}
	d.Fleet = fleet
	must(w.Close(d, "kube-system"))
	unzipped, err := gzip.NewReader(&b)
	must(err)
	plain, err := io.ReadAll(unzipped)
	must(err)
	return d, string(plain)
}

func sameModel(t *testing.T, got, want *cluster.Snapshot) {
	t.Helper()
	// The model keeps volumes and claims in their API types, with more than anything reads.
	options := []cmp.Option{
		cmp.FilterPath(func(p cmp.Path) bool { return !p.Last().Type().Implements(reflect.TypeFor[labels.Selector]()) }, cmpopts.EquateEmpty()),
		cmp.Comparer(func(a, b labels.Selector) bool { return fmt.Sprint(a) == fmt.Sprint(b) }),
		cmpopts.IgnoreUnexported(cluster.Snapshot{}), // indexes of what is compared
		cmp.Transformer("All", func(m layered.Map[cluster.Owner, cluster.Workload]) map[cluster.Owner]cluster.Workload {
			return maps.Collect(m.All())
		}),
		cmpopts.IgnoreFields(corev1.PersistentVolumeClaimSpec{}, "DataSource", "DataSourceRef"),
		cmpopts.IgnoreFields(corev1.PersistentVolumeSource{}, "Glusterfs", "NFS", "CephFS", "FC", "Flocker", "FlexVolume", "Quobyte", "PhotonPersistentDisk", "ScaleIO", "StorageOS"),
		cmpopts.IgnoreFields(corev1.PersistentVolumeSource{}, "ISCSI", "RBD", "AzureFile", "VsphereVolume"),
		cmp.Comparer(func(a, b *corev1.CinderPersistentVolumeSource) bool {
			return a == b || a != nil && b != nil && a.VolumeID == b.VolumeID
		}),
		cmp.Comparer(func(a, b *corev1.LocalVolumeSource) bool { return (a == nil) == (b == nil) }),
		cmp.Comparer(func(a, b *corev1.HostPathVolumeSource) bool { return (a == nil) == (b == nil) }),
	}
	model := func(s *cluster.Snapshot) []any {
		all := []any{s}
		for _, n := range s.Nodes {
			all = append(all, s.Member(n.Name))
		}
		return all
	}
	if diff := cmp.Diff(model(want), model(got), options...); diff != "" {
		t.Fatalf("the model differs (-want +got):\n%.3000s", diff)
	}
}

// randomCluster has an object of each kind with random values in most fields, whatever fields the API has.
func randomCluster(seed int64) string {
	fill := randfill.NewWithSeed(seed).NilChance(0.25).NumElements(1, 2).Funcs(
		func(s *string, c randfill.Continue) { *s = fmt.Sprint("s", c.Intn(3)) },
		func(q *resource.Quantity, c randfill.Continue) {
			*q = *resource.NewQuantity(1+c.Int63n(9), resource.DecimalSI)
		},
		func(t *metav1.Time, c randfill.Continue) { *t = metav1.Unix(1e9+c.Int63n(1e6), 0) },
		func(*metav1.TypeMeta, randfill.Continue) {},
		func(*intstr.IntOrString, randfill.Continue) {},
		func(*[]metav1.ManagedFieldsEntry, randfill.Continue) {},
		func(*runtime.RawExtension, randfill.Continue) {},
		func(v *corev1.VolumeSource, c randfill.Continue) { // it has one source
			sources := reflect.ValueOf(v).Elem()
			c.Fill(sources.Field(c.Intn(sources.NumField())).Addr().Interface())
		},
		func(v *corev1.PersistentVolumeClaimTemplate, c randfill.Continue) { c.Fill(&v.Spec) },
	)
	var b strings.Builder
	for _, kind := range slices.Sorted(maps.Keys(builtins)) {
		o := reflect.New(builtins[kind].goType).Interface().(apiObject)
		fill.Fill(o)
		o.SetName("s0")
		if p, ok := o.(*corev1.Pod); ok {
			p.Spec.NodeName = "s0"
		}
		line, err := json.Marshal(o)
		must(err)
		fmt.Fprintf(&b, `{"kind": %q, %s`+"\n", kind, line[1:])
	}
	for _, t := range custom.Types {
		o := t.New()
		fill.Fill(o)
		o.SetName("s0")
		o.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{Group: t.Group, Version: t.Versions[0], Kind: t.Kind})
		line, err := json.Marshal(o)
		must(err)
		fmt.Fprintf(&b, "%s\n", line)
	}
	return b.String()
}

func TestASnapshotKeepsAllThatTheModelReads(t *testing.T) {
	check(t, "kinds with an allow-list", len(allowed), len(cluster.Kinds()))
	for seed := range int64(20) {
		d, saved := save(t, randomCluster(seed), &cluster.Fleet{})
		check(t, "custom kinds", len(d.Store.Snapshot().Custom), len(custom.Types))
		sameModel(t, mustRead(t, saved).Store.Snapshot(), d.Store.Snapshot())
	}
}

func TestASnapshotHoldsNoSecrets(t *testing.T) {
	const (
		meta = "metadata: {name: x, annotations: {kubectl.kubernetes.io/last-applied-configuration: HUSH, bellows.io.example/x: HUSH}}"
		spec = `{containers: [&c {name: c, command: [HUSH], args: [HUSH], workingDir: HUSH, env: [{name: HUSH, value: HUSH}], envFrom: [{secretRef: {name: HUSH}}],
  lifecycle: {preStop: {exec: {command: [HUSH]}}}}], initContainers: [*c], ephemeralContainers: [*c], imagePullSecrets: [{name: HUSH}], volumes: [
  {name: a, secret: {secretName: HUSH}}, {name: b, csi: {volumeAttributes: {k: HUSH}}}, {name: c, hostPath: {path: HUSH}}, {name: d, flexVolume: {options: {k: HUSH}}},
  {name: e, rbd: {user: HUSH, keyring: HUSH, secretRef: {name: HUSH}}}, {name: f, iscsi: {targetPortal: HUSH}}, {name: g, azureFile: {secretName: HUSH}}]}`
	)
	var input strings.Builder
	for _, o := range []string{
		"Pod\nspec: " + spec + "\nstatus: {message: HUSH, conditions: [{message: HUSH}], containerStatuses: [{state: {terminated: {message: HUSH}}}]}",
		"DaemonSet\nspec: {template: {" + meta + ", spec: " + spec + "}}", "ReplicaSet\nspec: {template: {spec: " + spec + "}}",
		"PodTemplate\ntemplate: {" + meta + ", spec: " + spec + "}", "Deployment\nspec: {template: {spec: " + spec + "}}",
		"ProvisioningRequest\nspec: {parameters: {token: HUSH}}",
		"Job\nspec: {template: {spec: " + spec + "}}", "Node", "Namespace", "Secret\nstringData: {k: HUSH}", "ConfigMap\ndata: {priorities: HUSH}",
		"StorageClass\nparameters: {k: HUSH}", "PersistentVolume\nspec: {mountOptions: [HUSH], csi: {volumeAttributes: {k: HUSH}}}",
		"VolumeAttachment\nstatus: {attachmentMetadata: {k: HUSH}}", "DeviceClass\nspec: {config: [{opaque: {parameters: {k: HUSH}}}]}",
		"ResourceClaim\nspec: {devices: {config: [{opaque: {parameters: {k: HUSH}}}]}}",
	} {
		input.WriteString("---\n" + meta + "\nkind: " + o + "\n")
	}
	_, saved := save(t, input.String(), &cluster.Fleet{})
	if strings.Contains(saved, "HUSH") || strings.Count(saved, "\n") != 16 {
		t.Errorf("the snapshot is:\n%s", saved)
	}
}

func sampleFleet() *cluster.Fleet {
	template := &cluster.Node{Name: "t", Labels: labels.Set{"pool": "g"}, Allocatable: cluster.Resources{CPU: 4000, Pods: 110}}
	template.Pods = []*cluster.Pod{cluster.NewPod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "proxy"}}, 0)}
	why := &cluster.Finding{Reason: "R", Message: "m", Fix: "f"}
	return &cluster.Fleet{
		Groups: []*cluster.Group{{
			ID: "g", Min: 1, Max: 3, Target: 2, Template: template, Definition: "d", Price: cluster.Price{Hourly: 0.5}, BillingPeriod: time.Hour, Atomic: true,
			Options: cluster.GroupOptions{Threshold: new(0.7), UnneededTime: new(time.Minute)}, NoGrow: why,
			Instances: []cluster.Instance{{ID: "1", NodeName: "a", Keep: why}, {ID: "2", State: cluster.Failed, Failure: &cluster.Failure{Kind: cluster.Quota}}},
		}},
		Strays: []cluster.Stray{{Instance: cluster.Instance{ID: "3"}, Why: *why}}, Unmatched: why, Warnings: []cluster.Finding{*why},
	}
}

func TestTheSampleOfVersion1IsStillRead(t *testing.T) {
	sample, err := os.ReadFile("testdata/snapshot-v1.json")
	must(err)
	d := mustRead(t, gzipped(string(sample)))
	check(t, "cluster", summary(d), oneOfEach)
	check(t, "time and namespace", fmt.Sprint(d.Time, d.Home), "2026-01-01 00:00:00 +0000 UTCkube-system")
	want := sampleFleet()
	want.Groups[0].Template.Pods[0].Hash = d.Fleet.Groups[0].Template.Pods[0].Hash // it changes whenever a class gains a field
	check(t, "fleet", d.Fleet, want)

	for damaged, want := range map[string]string{
		strings.Replace(string(sample), `"version":1`, `"version":2`, 1):  "a snapshot of version 2, and this release reads version 1",
		strings.Replace(string(sample), `"Pods":[`, `"Pods":[null,`, 1):   "line 4: the snapshot is damaged",
		string(sample[:bytes.LastIndex(sample[:len(sample)-1], newline)]): "the snapshot is cut short",
	} {
		if _, err := read(damaged); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
