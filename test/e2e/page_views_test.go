package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

func fitsAPhone(t *testing.T, b *rig.Browser) {
	t.Helper()
	same(t, "scrolls sideways", b.Eval("document.documentElement.scrollWidth > innerWidth"), "false")
}

// inSight fails unless an element's middle is in the window, and nothing covers it.
func inSight(t *testing.T, b *rig.Browser, selector string) {
	t.Helper()
	same(t, selector+" is in sight", b.Eval(fmt.Sprintf(`(e => {
		const at = e.getBoundingClientRect();
		return e.contains(document.elementFromPoint(at.x + at.width / 2, at.y + at.height / 2));
	})(document.querySelector(%q))`, selector)), "true")
}

func TestPageOnAPhone(t *testing.T) {
	t.Parallel()
	b := rig.NewBrowser(t)
	b.Look(390, 700, "dark")
	openPage(t, b, exampleFile(t, "cluster.yaml"), "plan", "-")
	const tile = `.nodes [data-show="node/worker-4"]`
	b.Click(tile, 0)
	inSight(t, b, "#detail h2")
	inSight(t, b, tile)
	fitsAPhone(t, b)
	b.Screenshot("phone")
	b.Click("#detail .close", 0)
	same(t, "the explanation", b.Eval(`getComputedStyle(document.getElementById("detail")).position`), "static")

	openPage(t, b, "", "simulate", "--compare=--scale-down-unneeded-time=2m --consolidate")
	fitsAPhone(t, b)
	shows(t, b, "table", "--scale-down-unneeded-time=2m --consolidate", "Evictions")
	b.Click("#chart", 0)
	first := b.Eval("location.hash")
	if b.Click("#detail .tools :nth-child(2)", 0); b.Eval("location.hash") <= first {
		t.Errorf("Later does not lead on from %s", first)
	}
	b.Click("#search", 0)
	b.Type("shop/web")
	inSight(t, b, "#matches")
	inSight(t, b, "#decisions button")
}

func TestPageOfABacktest(t *testing.T) {
	t.Parallel()
	b := rig.NewBrowser(t)
	openPage(t, b, exampleFile(t, "recording.json.gz"), "simulate", "-", "--compare=--scale-down-enabled=false "+
		"--scale-down-unneeded-time=30m --max-nodes-total=1000 --add-group=name=c8,cpu=8,memory=16Gi,price=0.25")
	shows(t, b, "#totals", "recorded: 1.34", "recorded: 155")
	shows(t, b, ".limits", "never sold out")
	for _, width := range []int{390, 1280} {
		b.Look(width, 700, "light")
		fitsAPhone(t, b)
		same(t, fmt.Sprint("a table hides columns at ", width),
			b.Eval(`[...document.querySelectorAll(".scrolls")].some(e => e.scrollWidth > e.clientWidth)`), "false")
	}
}

func TestPageOfASimulation(t *testing.T) {
	t.Parallel()
	b := rig.NewBrowser(t)
	var run struct {
		Totals  struct{ Cost float64 }
		Samples []struct {
			Time    time.Time
			Pending int
		}
	}
	if err := json.Unmarshal(printed(t, "", "simulate", "-o", "json"), &run); err != nil {
		t.Fatal(err)
	}
	openPage(t, b, "", "simulate")
	shows(t, b, "main dl", fmt.Sprintf("%.2f", run.Totals.Cost))

	// A click beside a mark finds it.
	b.Click("#chart text.grow", 8)
	shows(t, b, "#detail", "scale-up done")
	b.Screenshot("simulation")

	// Five keys reach 15:00, where the pods waited for less time than a pixel stands for.
	b.Eval(`document.getElementById("chart").focus()`)
	b.Press("Home", "PageDown", "PageDown", "PageDown", "PageDown", "PageDown")
	peak := 0
	for _, s := range run.Samples {
		if s.Time.Hour() == 15 && s.Time.Minute() < 3 {
			peak = max(peak, s.Pending)
		}
	}
	shows(t, b, "#readout", "15:00:00", fmt.Sprint("pending up to ", peak))

	// The steps pass through all that is listed, in order.
	listed := strings.Fields(b.Eval(`[...document.querySelectorAll("#decisions button")].map(b => b.dataset.show).join(" ")`))
	if len(listed) < 10 {
		t.Fatalf("the decisions are %q", listed)
	}
	b.Press("Escape")
	for _, want := range slices.Compact(listed) {
		b.Press("n")
		same(t, "the next decision", b.Eval("location.hash"), "#show="+want)
	}
	b.Click("#resources :last-child", 0)
	b.Reload()
	shows(t, b, "#readout", "GiB")
	shows(t, b, "#detail", "remove done")

	b.Press("/")
	b.Type("web")
	b.Press("Enter")
	hosts := b.Eval(`new Set([...document.querySelectorAll("#detail .pod small a")].map(a => a.text)).size`)
	same(t, "the nodes found, against those that run its pods", b.Eval(shownNodes), hosts)
}

// Additions to the example cluster: a ProvisioningRequest, a gang and a CapacityQuota, and a job that has run for hours.
const (
	pageDemands = `
---
apiVersion: v1
kind: PodTemplate
metadata: {name: trainer, namespace: data}
template: {spec: {containers: [{name: c, resources: {requests: {cpu: "2"}}}]}}
---
apiVersion: autoscaling.x-k8s.io/v1
kind: ProvisioningRequest
metadata: {name: run, namespace: data, creationTimestamp: "2026-03-02T09:29:00Z"}
spec:
  provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
  podSets: [{count: 3, podTemplateRef: {name: trainer}}]
---
apiVersion: v1
kind: Pod
metadata: {name: mpi-0, namespace: data, creationTimestamp: "2026-03-02T09:00:00Z"}
spec: {schedulingGroup: {podGroupName: mpi}, containers: [{name: c, resources: {requests: {cpu: "3"}}}]}
status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
---
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityQuota
metadata: {name: all}
spec: {limits: {resources: {nodes: 9}}}
`
	pageJob = `
---
apiVersion: v1
kind: Pod
metadata:
  name: report-1
  namespace: data
  creationTimestamp: "2026-03-02T07:00:00Z"
  ownerReferences: [{apiVersion: batch/v1, kind: Job, name: etl, uid: etl, controller: true}]
spec: {nodeName: worker-3, restartPolicy: Never, containers: [{name: c, resources: {requests: {cpu: 100m}}}]}
status: {phase: Running, startTime: "2026-03-02T07:00:00Z", conditions: [{type: Ready, status: "True"}]}
`
)

// Each line of the wide text that begins a section or says an action, and each reason, is on the page too.
func TestPageSaysAllThatTheTextDoes(t *testing.T) {
	t.Parallel()
	b, example := rig.NewBrowser(t), exampleFile(t, "cluster.yaml")
	var bare []string
	for document := range strings.SplitSeq(example, "\n---\n") {
		if !strings.Contains(document, "apiVersion: cluster.x-k8s.io") {
			bare = append(bare, document)
		}
	}
	said := regexp.MustCompile(`(?m)^(?:  [-+x] (.+)|(Actions|Room asked for|Capacity quotas|Pending pods|The pods of .+|.+ to be replaced|.+ left alone))$`)
	reason := regexp.MustCompile(`(?m)^  (?:\S+ +)+?([A-Z][a-z]+(?:[A-Z][a-z]+)+)(?:  |$)`)
	for name, c := range map[string]struct {
		dump        string
		flags, want []string
	}{
		"demands": {
			example + pageDemands, []string{"--headroom=10%", "--capacity-quotas-enabled", "--enable-provisioning-requests"},
			[]string{"headroom/1", "podgroup/data/mpi", "provisioningrequest/data/run", "capacityquota/all"},
		},
		"a job":        {example + pageJob, nil, []string{"WaitingForJobs"}},
		"a window":     {example, []string{"--disrupt-only-during=22:00-23:00"}, []string{"OutsideWindow"}},
		"replacements": {example, []string{"--max-node-age=1h"}, []string{"to be replaced ("}},
		"no groups":    {strings.Join(bare, "\n---\n"), nil, []string{"could go if it were in a group", "also kept by BlockedByBudget"}},
	} {
		args := append([]string{"plan", "-"}, c.flags...)
		text := string(printed(t, c.dump, append(args, "-o", "wide")...))
		text = strings.Replace(text, "Actions\n  none", "", 1)
		for _, match := range append(said.FindAllStringSubmatch(text, -1), reason.FindAllStringSubmatch(text, -1)...) {
			c.want = append(c.want, strings.Join(match[1:], ""))
		}
		t.Logf("%s: %q", name, c.want)
		openPage(t, b, c.dump, args...)
		shows(t, b, "body", c.want...)
		b.Screenshot(strings.ReplaceAll(name, " ", "-"))
	}
}
