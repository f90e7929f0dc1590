package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"
)

// generated is a Cluster API cluster of any size, whose running pods, namespaces, PDBs and volumes grow
// with its nodes. It is kept in files, so that the process that measures a command stays small.
type generated struct {
	testing.TB

	dir     string
	files   map[string]*bufio.Writer // by resource, with an object on each line
	random  *rand.Rand
	cpuFree []int // millicores, by node
}

const (
	machineAPI = "cluster.x-k8s.io/v1beta1"
	created    = `"creationTimestamp":"2026-03-01T00:00:00Z"`
)

type size struct{ nodes, groups, pending int }

// generate makes the groups and the pending pods grow with the nodes too.
func generate(tb testing.TB, nodes int) *generated {
	tb.Helper()
	return size{nodes: nodes, groups: max(3, nodes/25), pending: nodes / 2}.generate(tb)
}

func (s size) generate(tb testing.TB) *generated {
	tb.Helper()
	g := &generated{TB: tb, dir: tb.TempDir(), files: map[string]*bufio.Writer{}, random: rand.New(rand.NewPCG(3, 4))}
	nodes, groups := s.nodes, s.groups
	for i := range groups {
		g.addGroup(i, (nodes+i)/groups)
	}
	for i := range 4 * nodes {
		g.addWorkload(fmt.Sprint("team-", i%(1+nodes/5)), fmt.Sprint("app-", i))
	}
	for i := range s.pending { // every other one is too large for any group
		spec := fmt.Sprintf(`{"containers":[{"name":"c","resources":{"requests":{"cpu":"%dm"}}}]}`, 500+i%2*(50_000+i))
		g.add("v1", "Pod", "team-0", fmt.Sprint("pending-", i), "", `"spec":`+spec+
			`,"status":{"phase":"Pending","conditions":[{"type":"PodScheduled","status":"False","reason":"Unschedulable"}]}`)
	}
	for _, file := range g.files {
		g.must(file.Flush())
	}
	return g
}

func (g *generated) must(err error) {
	g.Helper()
	if err != nil {
		g.Fatal(err)
	}
}

func (g *generated) create(name string) *bufio.Writer {
	f, err := os.Create(filepath.Join(g.dir, name))
	g.must(err)
	g.Cleanup(func() { _ = f.Close() })
	return bufio.NewWriter(f)
}

// add writes an object. More is further metadata, with a leading comma, and rest is its other members.
func (g *generated) add(api, kind, namespace, name, more, rest string) {
	resource := strings.ToLower(kind) + "s"
	if g.files[resource] == nil {
		g.files[resource] = g.create(resource + ".lines")
	}
	object := fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"metadata":{"namespace":%q,"name":%q,"uid":%[4]q,%s%s},%s}`,
		api, kind, namespace, name, created, more, rest)
	fmt.Fprintln(g.files[resource], strings.ReplaceAll(object, "\n", ""))
}

func ownedBy(api, kind, name string) string {
	return fmt.Sprintf(`,"ownerReferences":[{"apiVersion":%q,"kind":%q,"name":%q,"uid":%[3]q,"controller":true}]`, api, kind, name)
}

func (g *generated) addGroup(index, nodes int) {
	name, cores := fmt.Sprint("group-", index), 8<<(index%3)
	g.add(machineAPI, "MachineSet", "default", name, `,"annotations":{
		"cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size":"0",
		"cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size":"1000"}`, fmt.Sprintf(`"spec":{"replicas":%d}`, nodes))
	for range nodes {
		node := fmt.Sprint("node-", len(g.cpuFree))
		g.cpuFree = append(g.cpuFree, 1000*cores)
		spec := fmt.Sprintf(`"spec":{"providerID":"x://%s"}`, node)
		room := fmt.Sprintf(`{"cpu":"%d","memory":"%dGi","pods":"110"}`, cores, 4*cores)
		g.add(machineAPI, "Machine", "default", node, ownedBy(machineAPI, "MachineSet", name),
			fmt.Sprintf(`%s,"status":{"phase":"Running","nodeRef":{"name":%q}}`, spec, node))
		labels := fmt.Sprintf(`{"kubernetes.io/hostname":%q,"node.kubernetes.io/instance-type":"m5.%dxlarge"}`, node, cores/4)
		g.add("v1", "Node", "", node, `,"labels":`+labels,
			fmt.Sprintf(`%s,"status":{"capacity":%s,"allocatable":%[2]s,
			"conditions":[{"type":"Ready","status":"True","lastHeartbeatTime":"2026-03-02T00:00:00Z"}]}`, spec, room))
	}
}

// addWorkload gives one workload in two a PDB, and one in ten a volume for each pod.
func (g *generated) addWorkload(namespace, name string) {
	replicas, cpu := 2+g.random.IntN(12), 50+50*g.random.IntN(10)
	labels := fmt.Sprintf(`{"app":%q}`, name)
	selector := `"selector":{"matchLabels":` + labels + "}"
	g.add("apps/v1", "ReplicaSet", namespace, name, "", fmt.Sprintf(`"spec":{"replicas":%d,%s}`, replicas, selector))
	if g.random.IntN(2) == 0 {
		g.add("policy/v1", "PodDisruptionBudget", namespace, name, "", fmt.Sprintf(`"spec":{"maxUnavailable":1,%s},
			"status":{"disruptionsAllowed":1,"currentHealthy":%d,"desiredHealthy":%d}`, selector, replicas, replicas-1))
	}
	stateful := g.random.IntN(10) == 0
	for i := range replicas {
		node := g.random.IntN(len(g.cpuFree))
		for g.cpuFree[node] < cpu {
			node = g.random.IntN(len(g.cpuFree))
		}
		g.cpuFree[node] -= cpu
		pod, volume := fmt.Sprint(name, "-", i), ""
		if stateful {
			volume = fmt.Sprintf(`{"name":"data","persistentVolumeClaim":{"claimName":%q}}`, pod)
			g.add("v1", "PersistentVolumeClaim", namespace, pod, `,"annotations":{"pv.kubernetes.io/bind-completed":"yes"}`,
				fmt.Sprintf(`"spec":{"volumeName":%q},"status":{"phase":"Bound"}`, pod))
			g.add("v1", "PersistentVolume", "", pod, "", fmt.Sprintf(`"spec":{"csi":{"driver":"disk","volumeHandle":%q}}`, pod))
		}
		g.add("v1", "Pod", namespace, pod, `,"labels":`+labels+ownedBy("apps/v1", "ReplicaSet", name), fmt.Sprintf(
			`"spec":{"nodeName":"node-%d","volumes":[%s],
			"containers":[{"name":"c","image":"app","resources":{"requests":{"cpu":"%dm","memory":"%dMi"}}}]},
			"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}`, node, volume, cpu, 2*cpu))
	}
}

// dump writes the cluster as a List, in json or yaml, and returns the file's path.
func (g *generated) dump(format string) string {
	out := g.create("dump." + format)
	fmt.Fprint(out, map[string]string{"json": `{"apiVersion":"v1","items":[null`, "yaml": "apiVersion: v1\nitems:\n"}[format])
	files, err := filepath.Glob(filepath.Join(g.dir, "*.lines"))
	g.must(err)
	for _, name := range files {
		f, err := os.Open(name)
		g.must(err)
		for lines := bufio.NewScanner(f); lines.Scan(); {
			item := []byte(",\n" + lines.Text())
			if format == "yaml" {
				item, err = yaml.Marshal([]json.RawMessage{lines.Bytes()})
				g.must(err)
			}
			_, _ = out.Write(item) // Flush reports any error
		}
		g.must(f.Close())
	}
	fmt.Fprint(out, map[string]string{"json": `],"kind":"List"}`, "yaml": "kind: List\n"}[format])
	g.must(out.Flush())
	return filepath.Join(g.dir, "dump."+format)
}

// listedKinds has the kind of each resource that is served.
var listedKinds = func() map[string]string {
	kinds := map[string]string{"machines": "Machine", "machinesets": "MachineSet"}
	for kind := range scheme.Scheme.AllKnownTypes() {
		resource, _ := meta.UnsafeGuessKindToResource(kind)
		kinds[resource.Resource] = kind.Kind
	}
	return kinds
}()

// ServeHTTP is as much of an API server as a command that only reads has need of. It allows everything.
func (g *generated) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	last := path.Base(r.URL.Path)
	switch {
	case last == "version":
		fmt.Fprint(w, `{"major":"1","minor":"35","gitVersion":"v1.35.0"}`)
	case last == path.Dir(machineAPI):
		fmt.Fprint(w, `{"versions":[{"version":"v1beta1"}]}`)
	case r.URL.Path == "/apis/"+machineAPI:
		fmt.Fprintf(w, `{"groupVersion":%q,"resources":[{"name":"machines","kind":"Machine","namespaced":true},
			{"name":"machinesets/scale","kind":"Scale"},{"name":"machinesets","kind":"MachineSet","namespaced":true}]}`, machineAPI)
	case strings.HasSuffix(last, "reviews"):
		fmt.Fprint(w, `{"status":{"allowed":true}}`)
	case r.URL.Query().Has("sendInitialEvents"):
		w.WriteHeader(http.StatusBadRequest) // the client then lists
	case r.URL.Query().Has("watch"):
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	case strings.Contains(r.URL.Path, "/serviceaccounts/"):
		fmt.Fprint(w, "{}")
	case r.Method == http.MethodGet && listedKinds[last] != "":
		g.servePage(w, r, last)
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

// servePage lists 500 objects, from the offset in their file that the request continues at.
func (g *generated) servePage(w io.Writer, r *http.Request, resource string) {
	var items []string
	offset, _ := strconv.Atoi(r.URL.Query().Get("continue"))
	next := ""
	if f, err := os.Open(filepath.Join(g.dir, resource+".lines")); err == nil {
		defer func() { _ = f.Close() }()
		for lines := bufio.NewScanner(io.NewSectionReader(f, int64(offset), 1<<40)); next == "" && lines.Scan(); {
			items = append(items, lines.Text())
			offset += len(lines.Bytes()) + 1
			if len(items) == 500 && r.URL.Query().Has("limit") {
				next = strconv.Itoa(offset)
			}
		}
	}
	api := apiOfPath.FindStringSubmatch(r.URL.Path)
	fmt.Fprintf(w, `{"apiVersion":%q,"kind":"%sList","metadata":{"resourceVersion":"1","continue":%q},"items":[%s]}`,
		api[1], listedKinds[resource], next, strings.Join(items, ","))
}

var apiOfPath = regexp.MustCompile(`^/apis?/(v1|[^/]+/[^/]+)/`)
