package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

// answer is the output of bellows explain -o json, as a script would declare it.
type answer struct {
	Source, Verdict, Reason, Message string
	UnneededSince                    time.Time
	Warnings                         []string
}

func jsonOf[T any](c *rig.Cluster, as *rig.Identity, args ...string) (value T, err error) {
	r := c.Run(rig.Command{As: as, Args: append(args, "-o", "json")})
	if err := json.Unmarshal([]byte(r.Stdout), &value); err != nil {
		return value, fmt.Errorf("%w: %+v", err, r)
	}
	return value, nil
}

func TestExplainReportsATimerThatOnlyTheControllerKnows(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.ClusterAPI
	node := c.Machines(api).Add(rig.Group{Name: "idle", Max: 5, Replicas: 1}).Nodes()[0]
	host, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	address := c.FreeAddress()
	c.ForwardingNode("master", address)
	pod := rig.Pod("bellows", "10m", "10Mi")
	pod.Name, pod.Namespace, pod.Spec.NodeName = strings.ToLower(host), metav1.NamespaceSystem, "master"
	pod.Spec.Containers[0].Args = []string{"run", "--web-address=" + address}
	c.Create(pod)
	c.Autoscale(c.Identity(api.Role()), provider(api), "--leader-elect=true", "--scale-down-unneeded-time=47m", "--web-address="+address)

	user := c.Identity(slices.Concat(rig.Allow("", []string{"get"}, "pods"), rig.Allow("", []string{"create"}, "pods/portforward"),
		rig.Allow("coordination.k8s.io", []string{"get"}, "leases")))
	var got answer
	c.Eventually("the timer", func() error {
		if got, err = jsonOf[answer](c, user, "explain", "node/"+node); err != nil {
			return err
		}
		return rig.Equal(fmt.Sprint(got.Source, " ", got.Reason, " ", got.UnneededSince.IsZero()), "controller NotUnneededLongEnough false")
	})
	if end := got.UnneededSince.Add(47 * time.Minute).Format(time.TimeOnly); !strings.Contains(got.Message, end) {
		t.Errorf("%q does not say that the timer ends at %s", got.Message, end)
	}
	if r := c.Run(rig.Command{As: user, Args: []string{"explain", "node/" + node + "x"}}); r.Code != 1 || !strings.Contains(r.Stderr, "did you mean node/"+node) {
		t.Errorf("a wrong name: %+v", r)
	}

	// One who may not port-forward gets a local plan, which knows no timer, and is told so.
	reader := c.Identity(api.Role())
	if got, err = jsonOf[answer](c, reader, "explain", "node/"+node); err != nil {
		t.Fatal(err)
	}
	same(t, "the local answer", got.Source+" "+got.Reason, "cluster Empty")
	if len(got.Warnings) == 0 || !strings.Contains(got.Warnings[0], "pods/portforward") {
		t.Errorf("warnings = %q, want the cause first", got.Warnings)
	}

	// A second process finds the port taken, and carries on.
	second := c.Autoscale(reader, provider(api), "--dry-run", "--web-address="+address)
	second.WaitEntries("Cannot serve the web page and bellows explain", 1)
	second.WaitEntries("remove dry-run", 1)

	b := rig.NewBrowser(t)
	b.Open("http://" + address + "/")
	shows(t, b, "#shelves", node, "NotUnneededLongEnough")
	shows(t, b, "#timeline", "Demand and capacity")
	b.Click(`[data-show="node/`+node+`"]`, 0)
	b.Reload()
	shows(t, b, "#detail", "node/"+node+" stays", "unneeded since")
	b.Screenshot("live")
	b.Press("/")
	b.Type(pod.Namespace + "/" + pod.Name)
	b.Press("Enter")
	shows(t, b, "#detail", "on master")
	b.Look(390, 800, "light")
	fitsAPhone(t, b)
}

func TestHistoryOutlastsAFailoverAndExplainsANodeThatIsGone(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.ClusterAPI
	group := c.Machines(api).Add(rig.Group{Name: "std", Max: 5, Replicas: 1})
	node, id := group.Nodes()[0], c.Identity(api.Role())
	history := func(want string) func() error {
		return func() error {
			entries, err := jsonOf[[]struct{ Action, Outcome string }](c, id, "history", "--since=6h")
			if err != nil {
				return err
			}
			return rig.Equal(fmt.Sprint(entries), want)
		}
	}
	first := c.Autoscale(id, provider(api), "--leader-elect=true")
	c.Eventually("the removal", history("[{remove started} {remove done}]"))
	c.WaitNodes(0)
	second := c.Autoscale(id, provider(api), "--leader-elect=true", "--scale-down-enabled=false")
	first.Stop()
	c.Create(rig.ReplicaSet(rig.Pod("web", "1", "1Gi"), 1))
	c.Eventually("both leaders' doings", history("[{remove started} {remove done} {scale-up done}]"))
	second.Stop()

	got, err := jsonOf[answer](c, id, "explain", "node/"+node)
	if err != nil {
		t.Fatal(err)
	}
	same(t, "the answer", got.Verdict+" "+got.Reason, "gone Empty")
	text := c.Run(rig.Command{As: id, Args: []string{"history"}}).Stdout
	if t.Log(text); !strings.Contains(text, "remove done: "+node) {
		t.Error("the text lacks the removal")
	}
}
