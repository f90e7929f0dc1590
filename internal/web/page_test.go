package web

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/layered"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/explain"
	"github.com/bellows-autoscaler/bellows/internal/report/journal"
	"github.com/bellows-autoscaler/bellows/internal/report/reporttest"
)

// suffix is as random as those that Kubernetes gives to names.
func suffix(r *rand.Rand, length int) string {
	const letters = "bcdfghjklmnpqrstvwxz2456789"
	name := make([]byte, length)
	for i := range name {
		name[i] = letters[r.IntN(len(letters))]
	}
	return string(name)
}

// shrinking has a cloud's long node names. Three nodes in five go, each with its history. There are 30 pods a node,
// which is all that Kubernetes supports on 5,000.
func shrinking(nodes int) Content {
	r, s := rand.New(rand.NewPCG(1, 1)), reporttest.EmptyView()
	c := Content{View: s.View}
	s.Group("general", nodes)
	controllers := map[cluster.Owner]cluster.Workload{}
	s.Snapshot.Workloads = layered.Of(controllers)
	var names []string
	var workloads []*cluster.Class
	for i := range nodes {
		names = append(names, fmt.Sprintf("ip-10-%d-%d-%d.eu-west-1.compute.internal", i/250, r.IntN(256), i%250))
		for range 3 {
			team, service := fmt.Sprint("team-", r.IntN(500)), fmt.Sprint("service-", r.IntN(50))
			owner := cluster.Owner{Kind: "ReplicaSet", Namespace: team, Name: service + "-" + suffix(r, 10)}
			controllers[owner] = cluster.Workload{Controller: "Deployment/" + service}
			requests := cluster.Resources{CPU: 50 * r.Int64N(40), Memory: r.Int64N(32) << 27}
			workloads = append(workloads, &cluster.Class{Namespace: team, Owner: owner, Requests: requests})
		}
	}
	kept := nodes * 2 / 5
	for i, name := range names {
		why := reporttest.Unneeded
		if i < kept {
			why = reporttest.BlockedByPDB(suffix(r, 8))
		}
		n := s.Node(name, why).Node
		n.Labels = map[string]string{"kubernetes.io/hostname": name, "id": suffix(r, 17), "os": "linux"}
		for len(n.Pods) < []int{22, 35}[min(1, i/kept)] {
			class := workloads[r.IntN(len(workloads))]
			n.Pods = append(n.Pods, reporttest.NewPod(class, class.Owner.Name+"-"+suffix(r, 5)))
		}
	}
	for i := range s.Plan.Disruptions {
		d := &s.Plan.Disruptions[i]
		for _, pod := range s.Snapshot.Nodes[kept+i].Pods[1:] {
			d.Moves = append(d.Moves, plan.Move{Pod: pod, From: d.Node, To: names[r.IntN(kept)]})
		}
		c.Journal = append(c.Journal, journal.Entry{Time: s.Time.Add(time.Duration(i) * time.Second),
			Action: report.Remove, Outcome: report.Failed, Group: d.Group, Node: d.Node, Finding: d.Finding})
	}
	return c
}

// stuck has pods that all differ, and that groups of twelve sizes refuse for their size or for their own taint.
func stuck(pods, groups int) Content {
	r, s := rand.New(rand.NewPCG(2, 2)), reporttest.EmptyView()
	var tainted []cluster.Finding
	for g := range groups {
		s.Group(fmt.Sprintf("MachineDeployment/default/pool-%03d", g), 1)
		tainted = append(tainted, reporttest.Because(plan.ReasonDoesNotFit, "untolerated taint team="+suffix(r, 6), "tolerate it"))
	}
	for i := range pods {
		s.Stuck("job-"+suffix(r, 10), 1, "")
		p := &s.Plan.Pods[i]
		p.Rejections = nil
		var small [12]cluster.Finding
		for size := range small {
			small[size] = reporttest.Because(plan.ReasonDoesNotFit, fmt.Sprintf("needs %dm cpu and %d is free", 70_000+i, 4*size), "")
		}
		for g, group := range s.Plan.Groups {
			why := small[g%len(small)]
			if g%3 == 0 && g != i%groups {
				why = tainted[g]
			}
			p.Rejections = append(p.Rejections, plan.Rejection{Finding: why, Group: group.Group.ID})
		}
	}
	return Content{View: s.View}
}

// pageData reads a page as its script does.
type pageData struct {
	Shelves []struct {
		Group *pageCard
		Nodes []pageCard
	}
	Pending []pageCard
	Shared  struct {
		Texts   []string
		PodSets []struct {
			Prefix     int
			Kind, Name string
		}
		Causes []struct {
			Reason  cluster.Reason
			Message []any
			Fix     int
		}
	}
}

type pageCard struct {
	explain.Subject

	Sets     []int
	Suffixes []string
	Passages []struct {
		Title  string
		Points []int
	}
}

func readPage(t *testing.T, page string) (d pageData) {
	t.Helper()
	_, stored, _ := strings.Cut(page, `<script id="data" type="application/json">`)
	stored, _, _ = strings.Cut(stored, "</script>")
	var in io.Reader = strings.NewReader(stored)
	var packed []byte
	if json.Unmarshal([]byte(stored), &packed) == nil {
		unpacked, err := gzip.NewReader(bytes.NewReader(packed))
		if err != nil {
			t.Fatal(err)
		}
		in = unpacked
	}
	if err := json.NewDecoder(in).Decode(&d); err != nil {
		t.Fatal(err)
	}
	return d
}

func (d *pageData) passages(c pageCard) (all []explain.Passage) {
	for _, stored := range c.Passages {
		p := explain.Passage{Title: stored.Title}
		about, at := 0, 0
		for step := range slices.Chunk(stored.Points, 2) {
			about, at = about+step[0], at+step[1]
			cause := d.Shared.Causes[at]
			point := explain.Point{Reason: cause.Reason, About: d.Shared.Texts[about], Fix: d.Shared.Texts[cause.Fix]}
			for _, piece := range cause.Message {
				if position, shared := piece.(float64); shared {
					piece = d.Shared.Texts[int(position)]
				}
				point.Message += fmt.Sprint(piece)
			}
			p.Points = append(p.Points, point)
		}
		all = append(all, p)
	}
	return all
}

func TestALargePageIsSmallAndSaysAllThatExplainDoes(t *testing.T) {
	const mostBytes, mostAsked = 5_000_000, 30
	for name, c := range map[string]Content{
		"a few of each": {View: reporttest.SmallView().View},
		"5,000 nodes":   shrinking(5000),
		"3,000 pods":    stuck(3000, 200),
	} {
		var page strings.Builder
		if err := Page(&page, c); err != nil {
			t.Fatal(err)
		}
		if t.Logf("%s: %d bytes", name, page.Len()); page.Len() > mostBytes {
			t.Errorf("%s: the page has %d bytes", name, page.Len())
		}
		d := readPage(t, page.String())
		cards := d.Pending
		for _, shelf := range d.Shelves {
			cards = append(cards, shelf.Nodes...)
			if shelf.Group != nil {
				cards = append(cards, *shelf.Group)
			}
		}
		classes := map[*cluster.Class]bool{}
		for _, p := range c.View.Plan.Pods {
			classes[p.Pod.Class] = true
		}
		if want := len(c.View.Plan.Nodes) + len(c.View.Plan.Groups) + len(classes); len(cards) != want {
			t.Errorf("%s: %d cards, want %d", name, len(cards), want)
		}
		for i := len(cards) - 1; i >= 0; i -= 1 + len(cards)/mostAsked {
			answer, err := explain.Ask(c.View, c.Journal, cards[i].Subject, explain.FromDump)
			if err != nil {
				t.Fatal(err)
			}
			want := answer.Passages()
			for _, passage := range want {
				for j := range passage.Points {
					passage.Points[j].Command = "" // which is part of the fix
				}
			}
			if got := d.passages(cards[i]); fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
				t.Fatalf("%s: the page says of %s\n%.500q, want\n%.500q", name, cards[i].Subject, got, want)
			}
		}
	}
}

func TestEachNodeHasItsPodsAndTheirDeployments(t *testing.T) {
	c := shrinking(20)
	var page strings.Builder
	if err := Page(&page, c); err != nil {
		t.Fatal(err)
	}
	d := readPage(t, page.String())
	for i, n := range c.View.Snapshot.Nodes {
		var got, want []string
		card := d.Shelves[0].Nodes[i]
		for j, at := range card.Sets {
			set := d.Shared.PodSets[at]
			got = append(got, d.Shared.Texts[set.Prefix]+card.Suffixes[j]+" of "+set.Kind+" "+set.Name)
		}
		for _, p := range n.Pods {
			owner := ""
			if _, name, owned := strings.Cut(c.View.Snapshot.Workloads.Get(p.Owner).Controller, "/"); owned {
				owner = "Deployment " + p.Namespace + "/" + name
			}
			want = append(want, p.Key+" of "+cmp.Or(owner, " "))
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%s has\n%q, want\n%q", n.Name, got, want)
		}
	}
}

func BenchmarkPage(b *testing.B) {
	for _, c := range []struct {
		name    string
		content Content
	}{
		{"500nodes", shrinking(500)}, {"5000nodes", shrinking(5000)},
		{"300stuck", stuck(300, 200)}, {"3000stuck", stuck(3000, 200)},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			var page bytes.Buffer
			for b.Loop() {
				page.Reset()
				if err := Page(&page, c.content); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(page.Len())/1e6, "MB-page")
		})
	}
}
