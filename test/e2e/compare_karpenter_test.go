package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

// karpenterRecheck is how long Karpenter waits to check a consolidation again. It counts towards the unneeded time.
const karpenterRecheck = 15 * time.Second

const karpenterPool = `
apiVersion: karpenter.kwok.sh/v1alpha1
kind: KWOKNodeClass
metadata: {name: default}
spec: {nodeRegistrationDelay: %.0fs}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: default}
spec:
  disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: Never, budgets: [{nodes: "10"}]}
  template:
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
      requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]
      startupTaints: [{key: node.kubernetes.io/not-ready, effect: NoSchedule}]`

// karpenterClaim is a node to start from, by its instance type and zone.
const karpenterClaim = `
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata: {generateName: default-, labels: {karpenter.sh/nodepool: default}}
spec:
  nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
  requirements:
  - {key: node.kubernetes.io/instance-type, operator: In, values: [%s]}
  - {key: topology.kubernetes.io/zone, operator: In, values: [%s]}`

func requireOnlyLoopback(b *testing.B) {
	interfaces, err := net.Interfaces()
	mustSucceed(b, err)
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			b.Fatalf("Karpenter would listen on %s; make compare gives it a network namespace of its own", i.Name)
		}
	}
}

// setUpKarpenter runs Karpenter's KWOK provider, with the round's machine types and every permission. It has to launch
// the first nodes itself, and removes none until [round.startKarpenter].
func (r *round) setUpKarpenter() {
	files, err := filepath.Glob(filepath.Join(r.player.definitions, "*.yaml"))
	mustSucceed(r.b, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		mustSucceed(r.b, err)
		definition := &unstructured.Unstructured{}
		mustSucceed(r.b, yaml.Unmarshal(text, definition))
		r.Define(definition)
	}
	r.CreateYAML(fmt.Sprintf(karpenterPool, r.pace.boot.Seconds()))
	for _, s := range r.shapes {
		for _, zone := range slices.Repeat(zones, s.nodes) {
			r.CreateYAML(fmt.Sprintf(karpenterClaim, s.name(), zone))
		}
	}
	r.billNodeClaims()
	r.playKubeletsOfKWOK()
	port := func() string { return strings.TrimPrefix(r.FreeAddress(), "127.0.0.1:") }
	r.id = r.Identity(rig.Allow("*", []string{"*"}, "*"))
	r.process = r.Start(rig.Command{Program: r.player.program, As: r.id, Args: []string{"--disable-leader-election",
		"--instance-types-file-path=" + r.writeInstanceTypes(), "--metrics-port=" + port(), "--health-probe-port=" + port()}})
}

func (r *round) startKarpenter(unneeded time.Duration) {
	if unneeded == 0 {
		return
	}
	after, pools := max(0, unneeded-karpenterRecheck), r.karpenterResource("nodepools")
	patch := fmt.Appendf(nil, `{"spec":{"disruption":{"consolidateAfter":"%.0fs"}}}`, after.Seconds())
	_, err := pools.Patch(r.b.Context(), "default", types.MergePatchType, patch, metav1.PatchOptions{})
	mustSucceed(r.b, err)
}

func (r *round) karpenterResource(plural string) dynamic.ResourceInterface {
	version := schema.GroupVersion{Group: "karpenter.sh", Version: "v1"}
	return dynamic.NewForConfigOrDie(r.Config).Resource(version.WithResource(plural))
}

func (r *round) writeInstanceTypes() (path string) {
	type object = map[string]any
	var all []object
	for _, s := range r.shapes {
		var offerings []object
		for _, zone := range zones {
			offerings = append(offerings, object{"Price": s.price(), "Requirements": []corev1.NodeSelectorRequirement{
				{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}},
				{Key: "karpenter.sh/capacity-type", Operator: corev1.NodeSelectorOpIn, Values: []string{"on-demand"}},
			}})
		}
		all = append(all, object{
			"name": s.name(), "architecture": "amd64", "operatingSystems": []string{"linux"}, "offerings": offerings,
			// The provider reserves 100m and 10Mi.
			"resources": object{"cpu": fmt.Sprint(1000*s.cores+100, "m"), "memory": fmt.Sprint(1024*s.gib+10, "Mi")},
		})
	}
	text, err := json.Marshal(all)
	mustSucceed(r.b, err)
	path = filepath.Join(r.b.TempDir(), "types.json")
	mustSucceed(r.b, os.WriteFile(path, text, 0o600))
	return path
}

// billNodeClaims counts a NodeClaim from its launch until it is gone, which is when its node has been drained.
func (r *round) billNodeClaims() {
	api := r.karpenterResource("nodeclaims")
	claims := r.watch(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			return api.List(ctx, o)
		},
		WatchFuncWithContext: api.Watch,
	}, &unstructured.Unstructured{})
	r.fleet = func() (fleet []shape) {
		for _, claim := range claims.List() {
			name := claim.(client.Object).GetLabels()[corev1.LabelInstanceTypeStable]
			if i := slices.IndexFunc(r.shapes, func(s shape) bool { return s.name() == name }); i >= 0 {
				fleet = append(fleet, r.shapes[i])
			}
		}
		return fleet
	}
}

// playKubeletsOfKWOK makes Karpenter's nodes Ready and lifts their taint. KWOK has one delay for all nodes, so the
// jitter is added to the time that they are not ready.
func (r *round) playKubeletsOfKWOK() {
	ready := client.RawPatch(types.MergePatchType, []byte(`{"status":{"conditions":[{"type":"Ready","status":"True"}]}}`))
	opensAt, opened := map[string]time.Time{}, map[string]bool{}
	step := func(context.Context) {
		exists := map[string]bool{}
		for _, o := range r.nodes.List() {
			n := o.(*corev1.Node)
			exists[n.Name] = true
			at, known := opensAt[n.Name]
			if !known {
				opensAt[n.Name] = time.Now().Add(r.pace.notReady + rand.N(r.pace.jitter+1))
				r.after(0, func(ctx context.Context) error { return r.Client.Status().Patch(ctx, n.DeepCopy(), ready) })
			} else if !opened[n.Name] && time.Now().After(at) && n.Labels["karpenter.sh/registered"] == "true" {
				opened[n.Name] = true
				r.after(0, func(context.Context) error { return r.OpenNode(n.Name) })
			}
		}
		for name := range opensAt {
			if !exists[name] && r.MachineDeleted(name) == nil {
				delete(opensAt, name)
			}
		}
	}
	r.standIns.Go(func() { wait.UntilWithContext(r.b.Context(), step, time.Second/10) })
}
