package machines

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/machines/management"
	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

// still is a MachineSet with three running machines and no controller, so that a test plays each step itself.
type still struct {
	*cloud
	id      string
	set     obj
	a, b, c obj
}

func newStill(t *testing.T, api rig.API) *still {
	t.Helper()
	return newStillOf(t, api, sized(api.Group+"/"+api.Version, kindSet, "s", 3))
}

func newStillOf(t *testing.T, api rig.API, set obj) *still {
	t.Helper()
	s := &still{cloud: newBareCloud(t, api, set.GetKind(), api.ManagementRole())}
	s.id, s.set = set.GetKind()+"/"+api.Namespace+"/s", s.create(set)
	s.a, s.b, s.c = s.create(s.set.machine("a")), s.create(s.set.machine("b")), s.create(s.set.machine("c"))
	return s
}

func (c *cloud) create(o obj) obj {
	c.t.Helper()
	status := o.Object["status"]
	c.Create(o.Unstructured)
	o.Object["status"] = status
	if status != nil {
		c.must(c.Client.Status().Update(c.t.Context(), o.Unstructured))
	}
	return o
}

func (s *still) edit(o obj, change func(obj) obj) { s.Update(o.Unstructured, func() { change(o) }) }

func (s *still) scaleTo(n int) {
	s.edit(s.set, func(o obj) obj { return o.with("spec.replicas", fmt.Sprint(n)) })
}

func names(machines ...obj) (ids []string) {
	for _, m := range machines {
		ids = append(ids, m.GetNamespace()+"/"+m.GetName())
	}
	return ids
}

// want checks the set's replicas and which machines are marked.
func (s *still) want(replicas int64, marked ...string) {
	s.t.Helper()
	var got []string
	for _, o := range []obj{s.set, s.a, s.b, s.c} {
		err := s.Client.Get(s.t.Context(), ctrlclient.ObjectKeyFromObject(o), o.Unstructured)
		s.must(ctrlclient.IgnoreNotFound(err))
		if err == nil && markOf(s.api.Group, o.GetAnnotations()) != unmarked {
			got = append(got, o.GetName())
		}
	}
	if n := s.set.Object["spec"].(map[string]any)["replicas"]; n != replicas || !slices.Equal(got, marked) {
		s.t.Fatalf("got replicas %v and marks on %v, want %d and %v", n, got, replicas, marked)
	}
}

func (c *cloud) fleet(p *Provider) *cluster.Fleet {
	fleet, err := p.Fleet(c.t.Context())
	c.must(err)
	return fleet
}

// cutAtResize fails the next resize, sent or not, and every request after it.
func (c *cloud) cutAtResize(sent bool) {
	var cut atomic.Bool
	c.setHook(func(r *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		switch {
		case cut.Load():
			return nil, errLost
		case !resizes(r):
			return send()
		}
		cut.Store(true)
		if sent {
			return lose(send)
		}
		return nil, errLost
	})
}

// beforeResize does something just before the next resize is sent.
func (c *cloud) beforeResize(do func()) {
	c.setHook(func(r *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if resizes(r) {
			c.setHook(nil)
			do()
		}
		return send()
	})
}

func TestCrashAroundTheDecrementLowersOnce(t *testing.T) {
	for _, api := range []rig.API{rig.ClusterAPIV1beta1, rig.MachineAPI} {
		for _, sent := range []bool{false, true} {
			t.Run(fmt.Sprint(api.Name, " sent ", sent), func(t *testing.T) {
				s := newStill(t, api)
				p := s.open()
				s.cutAtResize(sent)
				s.wantFailure(p.Remove(t.Context(), s.id, names(s.b)), cluster.Unclear, "lost")
				s.setHook(nil)
				for range 2 {
					s.must(s.open().Remove(t.Context(), s.id, names(s.b)))
					s.want(2, "b")
				}
				s.must(s.open().Release(t.Context(), s.id, names(s.b)))
				s.want(2, "b")
				s.Delete(s.b.Unstructured)
				s.must(s.open().Remove(t.Context(), s.id, names(s.c)))
				s.want(1, "c")
			})
		}
	}
}

func TestMarksStayWhileADecrementMayArrive(t *testing.T) {
	s := newStill(t, rig.MachineAPI)
	p := s.open()
	s.cutAtResize(false)
	s.wantFailure(p.Remove(t.Context(), s.id, names(s.a)), cluster.Unclear, "lost")
	s.setHook(nil)
	s.wantFailure(p.Release(t.Context(), s.id, names(s.a)), cluster.Retry, "marks")
	s.want(3, "a")

	s.must(s.open().Remove(t.Context(), s.id, names(s.b)))
	s.want(2, "b") // a later process has lifted the stale mark
}

func TestOnlyAnAutoscalersMarksAreLifted(t *testing.T) {
	s := newStill(t, rig.ClusterAPI)
	p := s.open()
	s.edit(s.a, func(o obj) obj { return o.marked("yes") })
	s.edit(s.b, func(o obj) obj { return o.marked("2026-01-02 03:04:05.6 +0000 UTC m=+81.2") })
	s.wantFailure(p.Remove(t.Context(), s.id, names(s.c)), cluster.Other, "fleet/a is marked")
	s.must(p.Release(t.Context(), s.id, names(s.a, s.b, s.c)))
	s.want(3, "a")
	s.must(p.Remove(t.Context(), s.id, names(s.a, s.c)))
	s.want(1, "a", "c")
}

func TestRemoveChecksLiveStateAfterMarking(t *testing.T) {
	s := newStill(t, rig.MachineAPI)
	p := s.open()
	var once atomic.Bool
	s.setHook(func(r *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if r.Method == http.MethodPut && !once.Swap(true) {
			if err := s.Client.Status().Update(r.Context(), s.c.with("status.errorMessage", "x").Unstructured); err != nil {
				t.Error(err)
			}
		}
		return send()
	})
	s.wantFailure(p.Remove(t.Context(), s.id, names(s.a)), cluster.Other, "has an error")
	s.want(3)
}

func TestAnothersResizeIsNeverOverwritten(t *testing.T) {
	for _, api := range []rig.API{rig.ClusterAPI, rig.MachineAPI} {
		t.Run(api.Name, func(t *testing.T) {
			s := newStill(t, api)
			p := s.open()
			s.beforeResize(func() { s.scaleTo(5) })
			s.wantFailure(p.Remove(t.Context(), s.id, names(s.a)), cluster.Retry, "replicas 5")
			s.want(5)
			s.beforeResize(func() { s.scaleTo(6) })
			s.wantFailure(p.Resize(t.Context(), s.id, 5, 7), cluster.Retry, "no longer 5")
			s.beforeResize(func() { s.edit(s.set, func(o obj) obj { return o.note("unrelated", "change") }) })
			s.must(p.Resize(t.Context(), s.id, 6, 7))
			s.want(7)
		})
	}
}

func TestMachineThatOutlivesItsDecrementIsCountedAgain(t *testing.T) {
	s := newStill(t, rig.MachineAPI)
	p := s.open()
	s.must(p.Remove(t.Context(), s.id, names(s.a)))
	s.Delete(s.b.Unstructured)
	s.wantFailure(s.open().Remove(t.Context(), s.id, names(s.a)), cluster.Other, "has kept")
	s.want(2)
}

func TestGrowthWaitsForARemovedMachineToGo(t *testing.T) {
	s := newStill(t, rig.ClusterAPI)
	p := s.open()
	s.must(p.Remove(t.Context(), s.id, names(s.a)))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	s.wantFailure(p.Resize(ended, s.id, 2, 3), cluster.Retry, "has yet to delete")
	s.Delete(s.a.Unstructured)
	s.must(p.Resize(t.Context(), s.id, 2, 3))
	s.want(3)
}

// With two marks and one machine too many, the controller could take the one for which replicas is not yet lowered.
func TestRemovalWaitsForTheOneBeforeIt(t *testing.T) {
	s := newStill(t, rig.ClusterAPI)
	p := s.open()
	s.must(p.Remove(t.Context(), s.id, names(s.b)))
	s.wantFailure(p.Remove(t.Context(), s.id, names(s.a)), cluster.Retry, "has yet to delete")
	s.want(2, "b")
	s.Delete(s.b.Unstructured)
	s.must(p.Remove(t.Context(), s.id, names(s.a)))
	s.want(1, "a")
}

func TestResizeHeedsOnlyTheLimitAhead(t *testing.T) {
	s := newStill(t, rig.MachineAPI)
	s.edit(s.set, func(o obj) obj { return o.limits("6", "8") })
	p := s.open()
	s.must(p.Resize(t.Context(), s.id, 3, 4))
	s.wantFailure(p.Resize(t.Context(), s.id, 4, 9), cluster.Other, "maximum is 8")
	s.edit(s.set, func(o obj) obj { return o.limits("0", "1") })
	s.wantFailure(p.Resize(t.Context(), s.id, 4, 2), cluster.Other, "3 exist")
	s.must(p.Resize(t.Context(), s.id, 4, 3))
	s.must(p.Remove(t.Context(), s.id, names(s.a, s.b, s.c)))
	s.want(0, "a", "b", "c")
}

func TestUnclearScaleUpCountsUntilReadOtherwise(t *testing.T) {
	s := newStill(t, rig.MachineAPI)
	p := s.open()
	s.cutAtResize(false)
	s.wantFailure(p.Resize(t.Context(), s.id, 3, 5), cluster.Unclear, "lost")
	s.must(rig.Equal(s.fleet(p).Groups[0].Target, 5))
	s.setHook(nil)
	s.wantFailure(p.Resize(t.Context(), s.id, 5, 6), cluster.Retry, "no longer 5")
	s.must(rig.Equal(s.fleet(p).Groups[0].Target, 3))
}

func TestRolloutGrowsButWritesNoRemoval(t *testing.T) {
	c := newCloud(t, rig.ClusterAPI, rig.MachineDeployment, rig.ClusterAPI.ManagementRole())
	id := c.AddGroup("a", 2)
	p := c.open()
	c.groups[id].SetSupply(rig.Silent)
	c.groups[id].StartRollout()
	c.wantFailure(p.Remove(t.Context(), id, c.Machines(id)[:1]), cluster.Other, "rollout")
	c.must(p.Resize(t.Context(), id, 2, 3))
	if i := slices.IndexFunc(c.groups[id].Machines(), func(m rig.Machine) bool { return m.Marked }); i >= 0 {
		t.Errorf("machine %d is marked", i)
	}
}

func TestEachRoleResizesInOneRequest(t *testing.T) {
	read := slices.Concat(rig.Allow(MachineAPIGroup, []string{"list", "watch"}, "machines", "machinesets"),
		rig.Allow(MachineAPIGroup, []string{"update"}, "machines"))
	for _, write := range [][2]string{{"patch", "machinesets/scale"}, {"update", "machinesets/scale"}, {"update", "machinesets"}} {
		t.Run(write[0]+" "+write[1], func(t *testing.T) {
			c := newBareCloud(t, rig.MachineAPI, rig.MachineSet, slices.Concat(read, rig.Allow(MachineAPIGroup, write[:1], write[1])))
			c.create(sized(mapi, kindSet, "s", 0))
			p := c.open()
			var requests atomic.Int32
			c.setHook(func(r *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
				if !r.URL.Query().Has("watch") {
					requests.Add(1)
				}
				return send()
			})
			for n := range 3 {
				c.must(p.Resize(t.Context(), "MachineSet/openshift-machine-api/s", n, n+1))
			}
			c.must(rig.Equal(requests.Load(), 3))
		})
	}
}

func TestAccessGrantedLaterIsPickedUp(t *testing.T) {
	role := rig.ClusterAPI.ManagementRole()
	c := newCloud(t, rig.ClusterAPI, rig.MachineDeployment, role.Without("*", "machines"))
	c.AddGroup("a", 0)
	p := c.open()
	fleet := c.fleet(p)
	wantFinding(t, fleet.Groups[0].Fault, ReasonMachinesUnreadable, "resources: [machines]")
	wantFinding(t, &fleet.Warnings[1], ReasonTemplateUnreadable, "resources: [rigmachinetemplates]", "from zero")
	c.identity.Grant(role)
	c.Eventually("the warnings to go", func() error { return rig.Equal(len(c.fleet(p).Warnings), 0) })
	if g := c.fleet(p).Groups[0]; g.Fault != nil || g.Template == nil {
		t.Errorf("got %+v, want a template and no fault", g)
	}
}

func TestOnlyChangesThatMatterMakeANewFleet(t *testing.T) {
	s := newStill(t, rig.MachineAPI)
	p := s.open()
	before := s.fleet(p)
	for _, o := range []obj{s.set, s.a} {
		s.edit(o, func(o obj) obj { return o.note("heartbeat", "1") })
		k := key{MachineAPIGroup, o.GetKind(), o.GetNamespace(), o.GetName()}
		if !p.await(t.Context(), watchLag, func() bool { return p.feedOf(k).entries[k].version == o.GetResourceVersion() }) {
			t.Fatal("the change never arrived")
		}
	}
	if s.fleet(p) != before {
		t.Error("the Fleet was built again")
	}
}

func TestListsArePagedAndSurviveAnExpiredWatch(t *testing.T) {
	s := newStill(t, rig.MachineAPI)
	var expired atomic.Bool
	s.setHook(func(r *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		r.URL.RawQuery = strings.Replace(r.URL.RawQuery, fmt.Sprint("limit=", management.PageSize), "limit=1", 1)
		if r.URL.Query().Has("watch") && strings.HasSuffix(r.URL.Path, "/machines") && !expired.Swap(true) {
			if err := s.Client.Delete(r.Context(), s.c.Unstructured); err != nil {
				t.Error(err)
			}
			return &http.Response{StatusCode: http.StatusGone, Body: http.NoBody, Request: r}, nil
		}
		return send()
	})
	p := s.open()
	s.Eventually("the second list", func() error { return rig.Equal(len(s.fleet(p).Groups[0].Instances), 2) })
	wantFinding(t, onlyWarning(t, s.fleet(p)), "")
}

func TestAPIThatIsNotServed(t *testing.T) {
	config := rest.CopyConfig(rig.New(t).Config)
	if _, err := New(t.Context(), config, Config{Flavour: ClusterAPI, Group: "example.com"}); err == nil || !strings.Contains(err.Error(), "no Machines of example.com") {
		t.Errorf("got %v, want an error that names the API", err)
	}
	if _, err := New(t.Context(), config, Config{Group: "example.com"}); err != nil {
		t.Errorf("with no flavour named: %v", err)
	}
}

func TestLaggingWatchDoesNotUndoAWrite(t *testing.T) {
	at := func(version string, replicas int) entry {
		return entry{key: key{name: "s"}, version: version, object: &scalable{replicas: &replicas}}
	}
	f := &feed{entries: map[key]entry{}, seen: "8"}
	if !f.put(at("11", 3)) || f.put(at("9", 2)) || f.drop(at("10", 2)) {
		t.Error("an older event replaced the write")
	}
	f.replace([]entry{at("9", 2)}, "10", nil)
	if f.entries[key{name: "s"}].version != "11" {
		t.Error("an older list replaced the write")
	}
	f.seen = "12"
	if !f.drop(at("12", 3)) || f.put(at("11", 3)) {
		t.Error("a late read brought a deleted object back")
	}
}
