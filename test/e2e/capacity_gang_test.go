package e2e

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

const coschedulingDefinition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: podgroups.scheduling.x-k8s.io}
spec:
  group: scheduling.x-k8s.io
  scope: Namespaced
  names: {kind: PodGroup, plural: podgroups}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`

// The scheduler has no coscheduling plugin, so any node that came would start a part of the gang.
func TestCapacityForAGangIsItsMinimumOrNone(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.ClusterAPI
	decode := func(manifest string) *unstructured.Unstructured {
		o := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(manifest), o); err != nil {
			t.Fatal(err)
		}
		return o
	}
	c.Define(decode(coschedulingDefinition))
	podGroup := decode(`{apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup,
  metadata: {namespace: default, name: job}, spec: {minMember: 4}}`)
	machines := c.Machines(api)
	large := machines.Add(rig.Group{Name: "large", Max: 3, CPU: "8"})
	machines.Add(rig.Group{Name: "small", Max: 1, Labels: map[string]string{"pool": "small"}})
	worker, web := rig.Pod("job", "6", "1Gi"), rig.Pod("web", "1", "1Gi")
	worker.Labels["scheduling.x-k8s.io/pod-group"] = "job"
	web.Spec.NodeSelector = map[string]string{"pool": "small"}
	c.Create(podGroup, rig.ReplicaSet(worker, 4), rig.ReplicaSet(web, 1))
	c.WaitUnschedulable("job", 4)

	says := func(as *rig.Identity, want string, args ...string) {
		t.Helper()
		r := c.Run(rig.Command{As: as, Args: append(args, provider(api))})
		if said := strings.Join(strings.Fields(r.Stdout), " "); r.Code != 0 || !strings.Contains(said, want) {
			t.Errorf("bellows %s does not say %q: %+v", args, want, r)
		}
	}
	isShort := func(bellows *rig.Process) {
		t.Helper()
		c.Eventually("the verdict on the gang", func() error {
			if !strings.Contains(bellows.Log(), "4 pods at once") {
				return errors.New("it is not in the log")
			}
			return nil
		})
		settles(t, c, large, 0)
	}

	underUpstreamsRole := autoscale(t, c, api)
	c.WaitRunning("web", 1)
	isShort(underUpstreamsRole)
	says(c.Identity(api.Role()), "grant list and watch on podgroups.scheduling.x-k8s.io", "explain", "podgroup/default/job")
	underUpstreamsRole.Kill()

	reader := c.Identity(slices.Concat(api.Role(), rig.Allow("scheduling.x-k8s.io", []string{"list", "watch"}, "podgroups")))
	isShort(c.Autoscale(reader, provider(api)))
	snapshot := filepath.Join(t.TempDir(), "snapshot.json.gz")
	says(reader, "", "snapshot", "-o", snapshot)
	says(reader, "can have it for 3, which is short by 6 cpu, 1Gi memory", "plan", snapshot)

	c.Update(podGroup, func() { podGroup.Object["spec"] = map[string]any{"minMember": int64(3)} })
	c.Eventually("three pods of the gang to run", func() error {
		running := slices.DeleteFunc(c.Pods("job"), func(p corev1.Pod) bool { return p.Status.Phase != corev1.PodRunning })
		if len(running) != 3 {
			return fmt.Errorf("%d run", len(running))
		}
		return nil
	})
	settles(t, c, large, 3)
	same(t, "targets of the group", large.Sizes(), []int{0, 3})
	says(reader, "GangScheduled", "explain", "node/"+large.Nodes()[0], "--scale-down-utilization-threshold=0.9")
}
