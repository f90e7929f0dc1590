package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

// printed is what a command writes, given no cluster.
func printed(t *testing.T, stdin string, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), rig.Binary(t), args...)
	command.Env, command.Stdin, command.Stderr = []string{}, strings.NewReader(stdin), &stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("bellows %s: %v\n%s", args[0], err, &stderr)
	}
	return out
}

// openPage shows what a command writes with -o html.
func openPage(t *testing.T, b *rig.Browser, stdin string, args ...string) {
	t.Helper()
	page := printed(t, stdin, append(args, "-o", "html")...)
	path := filepath.Join(t.TempDir(), "page.html")
	if err := os.WriteFile(path, page, 0o600); err != nil {
		t.Fatal(err)
	}
	b.Open("file://" + path)
}

func shows(t *testing.T, b *rig.Browser, selector string, texts ...string) {
	t.Helper()
	got := b.Eval(fmt.Sprintf("document.querySelector(%q).innerText", selector))
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Errorf("%s does not show %q:\n%s", selector, text, got)
		}
	}
}

const shownNodes = `document.querySelectorAll(".nodes button:not([hidden])").length`

func exampleFile(t *testing.T, name string) string {
	t.Helper()
	raw, err := os.ReadFile(filepath.Join(rig.Root(t), "examples", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(raw)
}

func TestPageInABrowser(t *testing.T) {
	t.Parallel()
	b, example := rig.NewBrowser(t), exampleFile(t, "cluster.yaml")

	// A plan, by keyboard alone.
	openPage(t, b, example, "plan", "-")
	shows(t, b, "#figures", "555", "599", "277")
	shows(t, b, "#pending", "data/train-1", "NoGroupFits")
	b.Press("/")
	b.Type("PodDisruptionBudget")
	same(t, "nodes found", b.Eval(shownNodes), "1")
	b.Press("Enter")
	shows(t, b, "#detail", "node/worker-2 stays", "BlockedByBudget", "loosen PodDisruptionBudget shop/db", "shop/db-0", "500m cpu, 4Gi memory")
	b.Press("/", "Escape")
	b.Press("Tab", "Tab", "Tab", "Tab", "Tab", "ArrowRight", "ArrowRight", "Enter") // three verdicts, the group, its nodes
	shows(t, b, "#detail", "node/worker-3 goes", "shop/web-1 to worker-4", "12% requested")
	shows(t, b, ".nodes [aria-current]", "12%") // of 12.5, which JavaScript would round up
	b.Press("e", "Tab", "Tab", "Tab", "Enter")  // Close, the group, the destination
	shows(t, b, "#detail", "node/worker-4 stays")
	b.Press("Escape", "ArrowLeft", "Enter") // from the tile that had the focus
	shows(t, b, "#detail", "node/worker-2 stays")
	b.Screenshot("plan")

	// A blocker is a filter that can be seen, and that a search ends.
	b.Eval(`document.querySelector("#blockers button").focus()`)
	b.Press("ArrowDown", "Enter")
	shows(t, b, "#detail", "node/worker-4 stays", "LocalStorageRequested")
	shows(t, b, "#tones [aria-pressed=true]", "LocalStorageRequested")
	b.Reload()
	same(t, "nodes with that blocker", b.Eval(shownNodes), "1")
	b.Press("/")
	b.Type("worker")
	same(t, "nodes once it is let go", b.Eval(shownNodes), "4")

	// Search finds a workload, and each view has an address.
	b.Press("Escape")
	b.Type("api")
	shows(t, b, "#matches", "1 node, 1 workload")
	b.Press("Enter")
	shows(t, b, "#detail", "replicaset/shop/api", "shop/api-1", "on worker-1, which stays")
	same(t, "the address", b.Eval("location.hash"), "#show=replicaset/shop/api&q=api")
	b.Click("#detail .pod a", 0)
	b.Reload()
	shows(t, b, "#detail", "pod/shop/api-1", "NotUnderutilized")
	same(t, "the search after a reload", b.Eval(`document.getElementById("search").value`), "api")
	b.Back()
	shows(t, b, "#detail", "replicaset/shop/api")
	b.Eval(`location.hash = "show=node/<i>gone&only=deferred&chart=%"`)
	b.Reload()
	shows(t, b, "#detail", "node/<i>gone", "nothing of that name")
	b.Click("#tones [aria-pressed=true]", 0)
	same(t, "nodes after a stale link's filter", b.Eval(shownNodes), "4")

	const background = "getComputedStyle(document.body).backgroundColor"
	light := b.Eval(background)
	if b.Look(1280, 800, "dark"); b.Eval(background) == light {
		t.Errorf("the background is %s in light and in dark", light)
	}
	b.Look(1280, 800, "light")

	// Markup in a label and an annotation stays text.
	const label, annotation = `</script><img src=x onerror=window.ran=1>`, `<b id=bold>2</b><!--<script>`
	openPage(t, b, strings.NewReplacer(
		"kubernetes.io/hostname: worker-1", "kubernetes.io/hostname: worker-1, note: '"+label+"'",
		`max-size: "2"`, "max-size: '"+annotation+"'").Replace(example), "plan", "-")
	b.Press("/")
	b.Type("onerror")
	b.Press("Enter")
	shows(t, b, "#detail", "node/worker-1", "note="+label)
	same(t, "images", b.Eval("document.images.length"), "0")
	b.Eval(`[...document.querySelectorAll("h3 button")].find(b => b.textContent.endsWith("highmem")).click()`)
	shows(t, b, "#detail", "BadAnnotation", annotation)
	same(t, "what the markup made", b.Eval(`[window.ran, document.getElementById("bold")]`), ",")

	// The largest cluster.
	var large strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&large, `{"apiVersion":"v1","kind":"Node","metadata":{"name":"node-%04[1]d"},"status":{"allocatable":{"cpu":"16","memory":"64Gi","pods":"110"},"conditions":[{"type":"Ready","status":"True"}]}}
{"apiVersion":"v1","kind":"Pod","metadata":{"name":"p-%[1]d","namespace":"a"},"spec":{"nodeName":"node-%04[1]d","containers":[{"resources":{"requests":{"cpu":"%d"}}}]}}
`, i, 1+i*7%15)
	}
	openPage(t, b, large.String(), "plan", "-")
	same(t, "nodes", b.Eval(shownNodes), "5000")
	same(t, "stops for Tab among them", b.Eval(`document.querySelectorAll(".nodes [tabindex='0']").length`), "1")
	b.Screenshot("large")
	b.Press("/")
	b.Type("node-4321")
	b.Press("Enter")
	shows(t, b, "#detail", "node/node-4321")
	shows(t, b, "#found", "1 of 5,000")

	// More objections than the page lists at once, and enough that it is compressed.
	var stuck strings.Builder
	for i := range 210 {
		fmt.Fprintf(&stuck, `{"apiVersion":"cluster.x-k8s.io/v1beta1","kind":"MachineSet","spec":{"replicas":0},"metadata":{"name":"g-%03d","annotations":{
"cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size":"0","cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size":"9",
"capacity.cluster-autoscaler.kubernetes.io/cpu":"%d","capacity.cluster-autoscaler.kubernetes.io/memory":"64Gi"}}}
{"apiVersion":"v1","kind":"Pod","metadata":{"name":"job-%03[1]d","namespace":"a"},"spec":{"containers":[{"resources":{"requests":{"cpu":"%[3]d"}}}]}}
`, i, 1+i, 300+i)
	}
	openPage(t, b, stuck.String(), "plan", "-")
	same(t, "what the data is", b.Eval(`typeof JSON.parse(document.getElementById("data").textContent)`), "string")
	b.Press("/")
	b.Type("509 cpu") // which only the last pod's objections say
	same(t, "pods found", b.Eval(`document.querySelectorAll("#pending button:not([hidden])").length`), "1")
	b.Press("Enter")
	b.Screenshot("stuck")
	const more = `document.querySelector("#detail .more").click()`
	b.Eval(more)
	shows(t, b, "#detail", "pod/a/job-209 is stuck", "default/g-209", "needs 509 cpu and 210 is free")
	b.Eval(`[...document.querySelectorAll("h3 button")].find(b => b.textContent.endsWith("g-007")).click()`)
	b.Eval(more)
	shows(t, b, "#detail", "a/job-208", "needs 508 cpu and 8 is free")
}
