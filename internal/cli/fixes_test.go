package cli

import (
	"cmp"
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/podspec"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/planner"
)

// The parts of a sound cluster, an object a line, in which node a is busy and node b can go.
const (
	capi    = "apiVersion: cluster.x-k8s.io/v1beta1"
	maxSize = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: '5'"
	owned   = "ownerReferences: [{" + capi + ", kind: MachineSet, name: s, controller: true}]"
	deploys = "ownerReferences: [{" + capi + ", kind: MachineDeployment, name: d, controller: true}]"
	setS    = "{" + capi + ", kind: MachineSet, metadata: {name: s, namespace: ns, annotations: {" + maxSize + "}}, spec: {clusterName: c, replicas: 2}}\n"
	pairA   = "{" + capi + ", kind: Machine, metadata: {name: a, namespace: ns, " + owned + "}, spec: {providerID: 'x://a'}, status: {nodeRef: {name: a}}}\n"
	pairB   = "{" + capi + ", kind: Machine, metadata: {name: b, namespace: ns, " + owned + "}, spec: {providerID: 'x://b'}, status: {nodeRef: {name: b}}}\n"
	nodeB   = "{kind: Node, metadata: {name: b}, spec: {providerID: 'x://b'}, status: {allocatable: {cpu: 4}}}\n"
	busyA   = "{kind: Node, metadata: {name: a}, spec: {providerID: 'x://a'}, status: {allocatable: {cpu: 4}}}\n" +
		"{kind: Pod, metadata: {name: p}, spec: {nodeName: a, containers: [{resources: {requests: {cpu: 3}}}]}}\n"
	sound = setS + pairA + pairB + nodeB + busyA

	claimant = "{kind: Pod, metadata: {name: db, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: 'true'}}, " +
		"spec: {nodeName: b, volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}}\n"
	claim = "{kind: PersistentVolumeClaim, metadata: {name: data, annotations: {pv.kubernetes.io/bind-completed: 'yes'}}, spec: {volumeName: v}, status: {phase: Bound}}\n" +
		"{kind: PersistentVolume, metadata: {name: v}, spec: {csi: {driver: d, volumeHandle: h}}}\n"
)

func but(text string, oldAndNew ...string) string {
	return strings.NewReplacer(oldAndNew...).Replace(text)
}

func openShift(text string) string {
	return but(text, "cluster.x-k8s.io", "machine.openshift.io", "namespace: ns", "namespace: openshift-machine-api")
}

func tolerant(tolerations int) string {
	return but(claimant, "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]", "tolerations: ["+strings.Repeat("{key: k}, ", tolerations)+"]")
}

func deployment(annotations string) string {
	return "{" + capi + ", kind: MachineDeployment, metadata: {name: d, namespace: ns, annotations: {" + annotations + "}}, spec: {replicas: 2}}\n"
}

var (
	inDeployment = but(sound, "name: s, namespace: ns,", "name: s, namespace: ns, "+deploys+",")
	unnamedB     = but(sound, ", status: {nodeRef: {name: b}}", "")
	pool         = but(setS, "MachineSet", "MachinePool", "replicas: 2", "replicas: 2, providerIDList: ['x://a', 'x://b'], "+
		"template: {spec: {infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AzureMachinePool, name: p}}}")
	hetznerNodes = but(nodeB+busyA, "x://", "hcloud://", "{name: b}", "{name: b, labels: {hcloud/node-group: pool}}")
)

// dumpFixes has a faulty cluster for each reason that a dump can give and that is not the planner's own. Where the fix
// is a command or a flag, it is applied as it is printed. Where it is advice, mended is the cluster that follows it.
var dumpFixes = []struct {
	reason                  cluster.Reason
	faulty, flags           string
	advice, mended, newFlag string
}{
	{reason: "NoSizeLimits", faulty: but(sound, maxSize, "")},
	{reason: "NoSizeLimits", faulty: openShift(but(sound, maxSize, ""))},
	{reason: "LimitsWrongPrefix", faulty: but(sound, maxSize, openShift(maxSize))},
	{reason: "LimitsOnOwnedSet", faulty: inDeployment + deployment("")},
	{reason: "MaximumIsZero", faulty: but(sound, "'5'", "'0'")},
	{reason: "BadAnnotation", faulty: but(sound, "'5'", "five")},
	{reason: "GroupPaused", faulty: but(sound, maxSize, maxSize+", cluster.x-k8s.io/paused: ''")},
	{reason: "TooManyRules", faulty: sound + tolerant(podspec.MaxRules+1), advice: "fewer", mended: sound + tolerant(1)},
	{reason: "NoReplicas", faulty: but(sound, ", replicas: 2", "")},
	{reason: "OtherMachineMarked", faulty: but(sound, "name: a, namespace: ns,", "name: a, namespace: ns, annotations: {cluster.x-k8s.io/delete-machine: 'yes'},")},
	{reason: "OtherMachineErrored", faulty: openShift(but(sound, "nodeRef: {name: a}", "nodeRef: {name: a}, errorMessage: broken")),
		advice: "delete machine.machine.openshift.io a", mended: openShift(but(sound, "name: a, namespace", "name: successor, namespace"))},
	{reason: "NotDiscovered", faulty: sound, flags: "--node-group-auto-discovery=clusterapi:clusterName=other"},
	{reason: "MachineOutOfView", faulty: sound, flags: "--node-group-auto-discovery=clusterapi:namespace=other"},
	{reason: "MachineAutoscalerIgnored", faulty: openShift(but(sound, maxSize, "") + "{apiVersion: autoscaling.openshift.io/v1beta1, kind: MachineAutoscaler, " +
		"metadata: {name: m, namespace: ns}, spec: {maxReplicas: 5, scaleTargetRef: {" + capi + ", kind: MachineSet, name: typo}}}\n")},
	{reason: "SeveralClusters", faulty: sound + but(setS, "name: s", "name: t", "clusterName: c", "clusterName: other", "replicas: 2", "replicas: 0"),
		advice: "clusterapi:clusterName=NAME", newFlag: "--node-group-auto-discovery=clusterapi:clusterName=c"},
	{reason: "OwnerGone", faulty: but(sound, setS, ""), advice: "restore the MachineSet", mended: sound},
	{reason: "NoMachineSet", faulty: but(sound, pairB, but(pairB, owned, "")), advice: "a machine from a MachineSet", mended: sound},
	{reason: "ReplicasUnsettled", faulty: but(sound, "replicas: 2", "replicas: 1"), advice: "wait for its controller", mended: sound},
	{reason: "Rollout", advice: "wait for the rollout", mended: inDeployment + deployment(maxSize),
		faulty: inDeployment + deployment(maxSize) + but(setS, "name: s,", "name: t, "+deploys+",")},
	{reason: "PoolWithoutMachines", faulty: pool + nodeB + busyA, advice: "makes Machines for its pools", mended: pool + but(pairA+pairB, "MachineSet", "MachinePool") + nodeB + busyA},
	{reason: "PoolIgnoresMarks", advice: "use a MachineDeployment", mended: inDeployment + deployment(maxSize),
		faulty: but(pool, "Azure", "AWS") + but(pairA+pairB, "MachineSet", "MachinePool") + nodeB + busyA},
	{reason: "MachinePaused",
		faulty: but(sound, "name: b, namespace: ns,", "name: b, namespace: ns, annotations: {cluster.x-k8s.io/paused: ''},")},
	{reason: "MachineNotAuthoritative",
		faulty: openShift(but(sound, pairB, but(pairB, "spec: {", "spec: {authoritativeAPI: ClusterAPI, ")))},
	{reason: "ReplicasManagedElsewhere", faulty: but(sound, maxSize, maxSize+", metal3.io/autoscale-to-hosts: ''")},
	{reason: "HandedOver", faulty: openShift(but(sound, "replicas: 2", "replicas: 2, authoritativeAPI: ClusterAPI")), flags: "--cloud-provider=openshift",
		advice: "access to cluster.x-k8s.io", mended: openShift(but(sound, "replicas: 2", "replicas: 2, authoritativeAPI: ClusterAPI")) +
			but(setS+pairA+pairB, "namespace: ns", "namespace: openshift-cluster-api")},
	{reason: "AnnotationIgnored", faulty: but(sound, maxSize, maxSize+", capacity.cluster-autoscaler.kubernetes.io/gpu-count: '1'"), advice: "gpu-type",
		mended: but(sound, maxSize, maxSize+", capacity.cluster-autoscaler.kubernetes.io/gpu-count: '1', capacity.cluster-autoscaler.kubernetes.io/gpu-type: nvidia.com/gpu")},
	{reason: "MachinesUnreadable", faulty: but(sound, "replicas: 2", "replicas: two"), advice: "correct the object", mended: sound},
	{reason: "TemplateUnreadable", advice: "correct the template", faulty: withTemplate("lots"), mended: withTemplate("4")},

	{reason: "NoGroups", faulty: nodeB + busyA, advice: "a dump needs the Machines", mended: sound},
	{reason: "NoGroups", faulty: but(hetznerNodes, "{name: a}", "{name: a, labels: {hcloud/node-group: pool}}"), advice: "name them with --nodes", newFlag: "--nodes=0:5:cx33:fsn1:pool"},
	{reason: "NoMachine", faulty: but(sound, pairB, ""), advice: "if it has a Machine elsewhere", mended: sound},
	{reason: "NoProviderID", faulty: but(unnamedB, "{name: b, namespace", "{name: m, namespace", nodeB, but(nodeB, "providerID: 'x://b'", "")),
		advice: "set spec.providerID", mended: but(unnamedB, "{name: b, namespace", "{name: m, namespace")},
	{reason: "ProviderIDMismatch", faulty: but(sound, nodeB, but(nodeB, "x://b", "x://other")), advice: "its machine's provider ID", mended: sound},
	{reason: "AmbiguousMachine", faulty: sound + but(pairB, "name: b,", "name: stale,"), advice: "delete the stale object", mended: sound},
	{reason: "MachineGone", advice: "delete the Node", mended: sound,
		faulty: sound + but(nodeB, "{name: b}", "{name: c, annotations: {cluster.x-k8s.io/machine: ns/gone}}", "x://b", "x://c")},
	{reason: "ClaimsUnknown", faulty: sound + claimant, advice: "kubectl get persistentvolumeclaims", mended: sound + claimant + claim},
	{reason: "GroupUnknown", faulty: but(hetznerNodes, "{name: a}", "{name: a, labels: {hcloud/node-group: pool}}"), advice: "--nodes", newFlag: "--nodes=0:5:cx33:fsn1:pool"},
}

func withTemplate(cpu string) string {
	const infra = "apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: XMachineTemplate"
	return but(sound, "replicas: 2", "replicas: 2, template: {spec: {infrastructureRef: {"+infra+", name: t}}}") +
		"{" + infra + ", metadata: {name: t, namespace: ns}, status: {capacity: {memory: 4Gi, cpu: '" + cpu + "'}}}\n"
}

// findingsOf returns the verdict on node b, and every verdict and warning.
func findingsOf(t *testing.T, objects, args string) (b plan.NodeVerdict, all []cluster.Finding) {
	t.Helper()
	s, err := flags.Parse(strings.Fields(args))
	if err != nil {
		t.Fatal(err)
	}
	if !s.Given("cloud-provider") {
		s.Provider.Name = ""
	}
	in, err := readInput(t.Context(), s, []string{"-"}, strings.NewReader("---\n"+strings.ReplaceAll(objects, "\n", "\n---\n")))
	if err != nil {
		t.Fatal(err)
	}
	p := planner.Default().Make(state.Input{Snapshot: in.Store.Snapshot(), Memory: new(state.Memory), Options: &s.Control.Plan, Now: in.Time, Eventually: true})
	for _, n := range p.Nodes {
		all = append(append(all, n.Finding), n.Also...)
		if n.Node.Name == "b" {
			b = n
		}
	}
	return b, append(all, in.Fleet.Warnings...)
}

var (
	kubectlLine = regexp.MustCompile(`kubectl -n (\S+) (annotate|patch|delete) (\S+) (\S+)(?: --overwrite| --type=merge -p)? ?'?([^']*)`)
	addedFlag   = regexp.MustCompile(`^add (--\S+)$`)
)

// kubectl does to the objects what a command would.
func kubectl(t *testing.T, objects string, command []string) string {
	t.Helper()
	namespace := command[1]
	verb := command[2]
	resource := command[3]
	name := command[4]
	rest := command[5]
	for line := range strings.Lines(objects) {
		var u unstructured.Unstructured
		if err := yaml.Unmarshal([]byte(line), &u.Object); err != nil {
			t.Fatal(err)
		}
		if u.GetNamespace() != namespace || u.GetName() != name || strings.ToLower(u.GroupVersionKind().GroupKind().String()) != resource {
			continue
		}
		switch verb {
		case "delete":
			return but(objects, line, "")
		case "patch":
			var patch map[string]any
			if err := json.Unmarshal([]byte(rest), &patch); err != nil {
				t.Fatal(err)
			}
			merge(u.Object, patch)
		default:
			u.SetAnnotations(annotate(u.GetAnnotations(), strings.Fields(rest)))
		}
		changed, err := json.Marshal(u.Object)
		if err != nil {
			t.Fatal(err)
		}
		return but(objects, line, string(changed)+"\n")
	}
	t.Fatalf("%q names no object", command[0])
	return ""
}

func merge(object, patch map[string]any) {
	for key, value := range patch {
		inner, nested := object[key].(map[string]any)
		if change, ok := value.(map[string]any); ok && nested {
			merge(inner, change)
		} else {
			object[key] = value
		}
	}
}

func annotate(annotations map[string]string, words []string) map[string]string {
	if annotations == nil {
		annotations = map[string]string{}
	}
	for _, word := range words {
		if key, value, sets := strings.Cut(word, "="); sets {
			annotations[key] = value
		} else {
			delete(annotations, strings.TrimSuffix(word, "-"))
		}
	}
	return annotations
}

func TestEachFixOfADumpLetsTheNodeGo(t *testing.T) {
	for _, row := range dumpFixes {
		t.Run(string(row.reason), func(t *testing.T) {
			_, all := findingsOf(t, row.faulty, row.flags)
			i := slices.IndexFunc(all, func(f cluster.Finding) bool { return f.Reason == row.reason && strings.Contains(f.Fix, row.advice) })
			if i < 0 {
				t.Fatalf("no such finding, with %q in its fix, among %+v", row.advice, all)
			}
			fix := all[i].Fix
			objects := cmp.Or(row.mended, row.faulty)
			args := row.flags + " " + row.newFlag
			if flag := addedFlag.FindStringSubmatch(fix); row.advice == "" && flag != nil {
				args += " " + flag[1]
			} else if command := kubectlLine.FindStringSubmatch(fix); row.advice == "" && command != nil {
				objects = kubectl(t, objects, command)
			}
			b, all := findingsOf(t, objects, args)
			if !b.Remove || row.reason != "GroupUnknown" && slices.ContainsFunc(all, func(f cluster.Finding) bool { return f.Reason == row.reason }) {
				t.Errorf("after %q, node b has %+v, among %+v", fix, b.Finding, all)
			}
		})
	}
}

func TestEveryReasonOfADumpHasItsFixTried(t *testing.T) {
	accounted := []cluster.Reason{"ControlPlane", "GroupDeleting"} // they have none
	// These keep no node of a dump: they concern growth, a machine that is going already, or a running autoscaler.
	accounted = append(accounted, "ScalingUpBlocked", "DeletionHeld", "AwaitingController", "WriteForbidden")
	for _, row := range dumpFixes {
		accounted = append(accounted, row.reason)
	}
	for _, path := range []string{"provider/machines/reasons.go", "cluster/member.go", "fit/unmodelled.go", "dump/pools.go"} {
		source, err := os.ReadFile("../" + path)
		if err != nil {
			t.Fatal(err)
		}
		for _, m := range regexp.MustCompile(`Reason += "(\w+)"`).FindAllSubmatch(source, -1) {
			if !slices.Contains(accounted, cluster.Reason(m[1])) {
				t.Errorf("%s has no row in dumpFixes", m[1])
			}
		}
	}
}
