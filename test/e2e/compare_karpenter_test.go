package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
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
spec: {nodeRegistrationDelay: %s}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: default}
spec:
  disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: %s, budgets: [{nodes: "10"}]}
  template:
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
      requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]
      startupTaints: [{key: node.kubernetes.io/not-ready, effect: NoSchedule}]`

func requireOnlyLoopback(b *testing.B) {
	interfaces, err := net.Interfaces()
	mustSucceed(b, err)
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			b.Fatalf("Karpenter would listen on %s; make compare gives it a network namespace of its own", i.Name)
		}
	}
}

// startKarpenter runs Karpenter's KWOK provider, with the round's machine types and every permission.
func (r *round) startKarpenter(unneeded time.Duration) {
	files, err := filepath.Glob(filepath.Join(r.player.definitions, "*.yaml"))
	mustSucceed(r.b, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		mustSucceed(r.b, err)
		definition := &unstructured.Unstructured{}
		mustSucceed(r.b, yaml.Unmarshal(text, definition))
		r.Define(definition)
	}
	after := "Never"
	if unneeded > 0 {
		after = fmt.Sprintf("%.0fs", max(0, unneeded-karpenterRecheck).Seconds())
	}
	r.CreateYAML(fmt.Sprintf(karpenterPool, r.pace.boot, after))
	r.cost = r.costOfNodeClaims
	r.playKubeletsOfKWOK()
	port := func() string { return strings.TrimPrefix(r.FreeAddress(), "127.0.0.1:") }
	r.id = r.Identity(rig.Allow("*", []string{"*"}, "*"))
	r.process = r.Start(rig.Command{Program: r.player.program, As: r.id, Args: []string{"--disable-leader-election",
		"--instance-types-file-path=" + r.writeInstanceTypes(), "--metrics-port=" + port(), "--health-probe-port=" + port()}})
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
			"resources": object{"cpu": fmt.Sprint(1000*s.cores+100, "m"), "memory": fmt.Sprint(1024*s.gib+10, "Mi"), "pods": "110"},
		})
	}
	text, err := json.Marshal(all)
	mustSucceed(r.b, err)
	path = filepath.Join(r.b.TempDir(), "types.json")
	mustSucceed(r.b, os.WriteFile(path, text, 0o600))
	return path
}

func (r *round) costOfNodeClaims() (cost float64) {
	claims := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "karpenter.sh/v1", "kind": "NodeClaimList"}}
	mustSucceed(r.b, r.Client.List(r.b.Context(), claims))
	for _, claim := range claims.Items {
		for _, s := range r.shapes {
			if claim.GetLabels()[corev1.LabelInstanceTypeStable] == s.name() {
				cost += s.price()
			}
		}
	}
	return cost
}

// playKubeletsOfKWOK makes Karpenter's nodes Ready and lifts their taint. They all register at once, so the jitter is
// added to the time that they are not ready. A step that fails is tried again.
func (r *round) playKubeletsOfKWOK() {
	ready := client.RawPatch(types.MergePatchType, []byte(`{"status":{"conditions":[{"type":"Ready","status":"True"}]}}`))
	opensAt, opened := map[string]time.Time{}, map[string]bool{}
	step := func(ctx context.Context) {
		nodes, err := r.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: "karpenter.sh/registered=true"})
		if err != nil {
			return
		}
		exists := map[string]bool{}
		for _, n := range nodes.Items {
			exists[n.Name] = true
			at, known := opensAt[n.Name]
			if !known && r.Client.Status().Patch(ctx, &n, ready) == nil {
				opensAt[n.Name] = time.Now().Add(r.pace.notReady + rand.N(r.pace.jitter+1))
			} else if known && !opened[n.Name] && time.Now().After(at) {
				opened[n.Name] = r.OpenNode(n.Name) == nil
			}
		}
		for name := range opensAt {
			if !exists[name] && r.MachineDeleted(name) == nil {
				delete(opensAt, name)
			}
		}
	}
	var kubelets sync.WaitGroup
	kubelets.Go(func() { wait.UntilWithContext(r.b.Context(), step, time.Second/4) })
	r.b.Cleanup(kubelets.Wait)
}
