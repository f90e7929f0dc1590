package cluster_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/podspec"
)

const mi = 1 << 20

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	var o T
	if err := yaml.UnmarshalStrict([]byte(text), &o); err != nil {
		t.Fatal(err)
	}
	return &o
}

func check[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestRequests(t *testing.T) {
	for name, c := range map[string]struct {
		spec string
		want cluster.Resources
	}{
		"containers add up and are rounded once": {
			`{containers: [{resources: {requests: {cpu: 1500u, memory: 1Mi}}}, {resources: {requests: {cpu: 1500u}}}]}`,
			cluster.Resources{CPU: 3, Memory: mi},
		},
		"an init container counts with the sidecars before it": {
			`{initContainers: [{restartPolicy: Always, resources: {requests: {cpu: 1}}}, {resources: {requests: {cpu: 4}}},
			  {restartPolicy: Always, resources: {requests: {cpu: 1}}}], containers: [{resources: {requests: {cpu: 2}}}]}`,
			cluster.Resources{CPU: 5000},
		},
		"a pod-level request replaces the sum, and overhead comes last": {
			`{resources: {requests: {cpu: 3}}, overhead: {cpu: 100m}, containers: [{resources: {requests: {cpu: 1, memory: 1Mi}}}]}`,
			cluster.Resources{CPU: 3100, Memory: mi},
		},
		"a limit stands in for a missing request": {
			`{containers: [{resources: {requests: {cpu: 0}, limits: {cpu: 2, memory: 2Mi, nvidia.com/gpu: 1}}}]}`,
			cluster.Resources{Memory: 2 * mi, Scalars: []cluster.Scalar{{Name: "nvidia.com/gpu", Value: 1}}},
		},
		"a pod-level limit stands in only where no container asks": {
			`{resources: {limits: {cpu: 4, memory: 4Mi}}, containers: [{resources: {requests: {cpu: 1}}}]}`,
			cluster.Resources{CPU: 1000, Memory: 4 * mi},
		},
		"names that the scheduler does not count are dropped": {
			`{containers: [{resources: {requests: {storage: 1, hugepages-2Mi: 2Mi, a.io/b: 3, ephemeral-storage: 5}}}]}`,
			cluster.Resources{Ephemeral: 5, Scalars: []cluster.Scalar{{Name: "a.io/b", Value: 3}, {Name: "hugepages-2Mi", Value: 2 * mi}}},
		},
		"absurd amounts are bounded": {
			`{overhead: {cpu: "0e999999999"}, containers: [{resources: {requests: {cpu: "1e999999999", memory: 7Ei, ephemeral-storage: -5}}},
			  {resources: {requests: {cpu: 1m, memory: 7Ei}}}]}`,
			cluster.Resources{CPU: podspec.MaxAmount, Memory: podspec.MaxAmount},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := cluster.NewPod(&corev1.Pod{Spec: *parse[corev1.PodSpec](t, c.spec)}, 0)
			c.want.Pods = 1
			check(t, "requests", p.Requests, c.want)
			if p.Holds != &p.Requests {
				t.Error("Holds does not point to Requests")
			}
		})
	}
}

// swapping has two containers that trade 1 and 2 CPUs.
const swapping = `{metadata: {name: p}, spec: {nodeName: a, containers: [
  {name: up, resources: {requests: {cpu: 2}}}, {name: down, resources: {requests: {cpu: 1}}}]},
 status: {containerStatuses: [
  {name: up, allocatedResources: {cpu: 1}, resources: {requests: {cpu: 1}}},
  {name: down, allocatedResources: {cpu: 2}, resources: {requests: {cpu: 2}}}]}}`

func TestResizeIsMeasuredAsEachSchedulerDoes(t *testing.T) {
	const infeasible = `{spec: {nodeName: a, containers: [{name: c, resources: {requests: {cpu: 64}}}]}, status: {
	  conditions: [{type: PodResizePending, status: "True", reason: Infeasible}],
	  containerStatuses: [{name: c, allocatedResources: {cpu: 1}, resources: {requests: {cpu: 1}}}]}}`
	const podLevel = `{spec: {nodeName: a, resources: {requests: {cpu: 1}}, containers: [{name: c}]},
	  status: {allocatedResources: {cpu: 1}, resources: {requests: {cpu: 2}}}}`
	for name, c := range map[string]struct {
		pod  string
		want map[cluster.Version]int64
	}{
		"swapping":   {swapping, map[cluster.Version]int64{34: 4000, 36: 4000, 37: 3000, 0: 3000}},
		"infeasible": {infeasible, map[cluster.Version]int64{34: 1000, 37: 1000}},
		"pod-level":  {podLevel, map[cluster.Version]int64{35: 1000, 36: 2000, 37: 2000}},
	} {
		for v, want := range c.want {
			if got := cluster.NewPod(parse[corev1.Pod](t, c.pod), v).Holds.CPU; got != want {
				t.Errorf("%s holds %dm on 1.%d, want %dm", name, got, v, want)
			}
		}
	}
}

func TestClassOfAPod(t *testing.T) {
	p := cluster.NewPod(parse[corev1.Pod](t, `
metadata:
  name: web
  ownerReferences: [{apiVersion: apps.kruise.io/v1, kind: StatefulSet, name: web, controller: true}]
  annotations:
    cluster-autoscaler.kubernetes.io/safe-to-evict: on-completion
    cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: other,cache
    cluster-autoscaler.kubernetes.io/enable-ds-eviction: "no"
    cluster-autoscaler.kubernetes.io/pod-scale-up-delay: 90s
spec:
  hostNetwork: true
  priorityClassName: system-node-critical
  schedulingGates: [{name: quota}]
  initContainers: [{ports: [{containerPort: 1}]}, {restartPolicy: Always, ports: [{containerPort: 2, protocol: UDP}]}]
  containers: [{ports: [{containerPort: 3, hostIP: 10.0.0.1}]}]
  resourceClaims:
  - {name: a, resourceClaimName: shared}
  - {name: b, resourceClaimTemplateName: t}
  - {name: c, resourceClaimTemplateName: t}
  - {name: d, resourceClaimTemplateName: t}
  volumes:
  - {name: cache, emptyDir: {}}
  - {name: scratch, emptyDir: {}}
  - {name: shm, emptyDir: {medium: Memory}}
  - {name: logs, hostPath: {path: /var/log}}
  - {name: key, secret: {secretName: key}}
  - {name: data, persistentVolumeClaim: {claimName: data}}
status:
  resourceClaimStatuses: [{name: b, resourceClaimName: web-b}, {name: c}]
`), 0)
	check(t, "key", p.Key, "default/web")
	check(t, "phase", p.Phase, corev1.PodPending)
	check(t, "owner", p.Owner, cluster.Owner{Kind: "StatefulSet", Namespace: "default", Name: "web"})
	check(t, "scheduler", p.Scheduler, "default-scheduler")
	check(t, "priority", p.Priority, 2_000_001_000)
	check(t, "gated", p.Gated, true)
	check(t, "ports", p.Ports, []corev1.ContainerPort{{HostPort: 2, Protocol: "UDP"}, {HostPort: 3, HostIP: "10.0.0.1", Protocol: "TCP"}})
	check(t, "claims", p.Claims, []string{"shared", "web-b", ""})
	check(t, "local volumes", p.LocalVolumes, []string{"scratch", "logs"})
	check(t, "disks", p.Disks, []corev1.Volume{*parse[corev1.Volume](t, `{name: data, persistentVolumeClaim: {claimName: data}}`)})
	check(t, "safe to evict", p.SafeToEvict, cluster.EvictOnCompletion)
	check(t, "daemon eviction", p.DaemonEviction, new(false))
	check(t, "durations", []time.Duration{p.Grace, p.ScaleUpDelay}, []time.Duration{30 * time.Second, 90 * time.Second})
}

func TestLabelKeysAreMergedOnceWhetherOrNotTheServerHas(t *testing.T) {
	pod := func(in, notIn string) *cluster.Pod {
		return cluster.NewPod(parse[corev1.Pod](t, `{metadata: {labels: {rev: r1}}, spec: {
		  topologySpreadConstraints: [{matchLabelKeys: [rev, absent], labelSelector: {matchExpressions: [`+in+`]}}],
		  affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
		    {mismatchLabelKeys: [rev], labelSelector: {matchExpressions: [`+notIn+`]}}]}}}}`), 0)
	}
	raw, merged := pod("", ""), pod(`{key: rev, operator: In, values: [r1]}`, `{key: rev, operator: NotIn, values: [r1]}`)
	check(t, "class", raw.Class, merged.Class)
	check(t, "expressions", len(raw.Spread[0].LabelSelector.MatchExpressions), 1)
}

func TestAmount(t *testing.T) {
	for want, c := range map[string]struct {
		name  corev1.ResourceName
		value int64
	}{
		"1500m": {"cpu", 1500}, "4": {"cpu", 4000}, "12Gi": {"memory", 12 << 30}, "100Mi": {"hugepages-2Mi", 100 * mi},
		"15.25Gi": {"memory", 15616*mi + 1}, "-1.5Gi": {"memory", -1536 * mi}, "0": {"memory", 0}, "2048": {"a.io/b", 2048},
	} {
		check(t, "amount", cluster.Amount(c.name, c.value), want)
	}
	check(t, "bound", cluster.ResourcesOf(corev1.ResourceList{"cpu": resource.MustParse("1P")}).CPU, podspec.MaxAmount)
}
