package hetzner

import (
	"errors"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// owners gives the Owner of each machine of the pool a.
func (r *rig) owners() map[string]string {
	r.Helper()
	owners := map[string]string{}
	for _, in := range r.group("a").Instances {
		owners[in.ID] = in.Owner
	}
	return owners
}

func (r *rig) writes() int { return r.Count("") - r.Count("GET") }

func TestOnlyServersThatWeMadeOrThatAreNodesHaveOurOwner(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.addNetwork()
		shared := inNetwork(r.Networks[0].ID)
		r.AddServer("made", "a", shared, witnessedBy("master"))
		r.AddServer("theirs", "a", shared, ownedBy("another"))
		r.AddServer("unknown", "a", shared)
		copied := node("copied", r.AddServer("copied", "a", shared, ownedBy("another")), "")
		copied.Status.Conditions[0].Status = corev1.ConditionUnknown
		master := reporting(node("master", r.AddServer("master", "", shared), ""), corev1.ConditionTrue, 9000*time.Hour, 0)
		r.cluster.nodes = []*corev1.Node{
			master, copied, node("upstream", r.AddServer("upstream", "a", shared), ""),
			node("restored", r.AddServer("restored", "a", shared, ownedBy("before-the-restore")), ""),
		}
		r.fenced = errors.New("a dry run")
		r.open("0:3:cx33:fsn1:a")
		want := map[string]string{
			"made": ourID, "upstream": ourID, "restored": ourID, "theirs": "another", "copied": "another", "unknown": "",
		}
		same(r, "the Fleet's owner", r.fleet().Owner, ourID)
		same(r, "owners", r.owners(), want)
		r.pass(5 * time.Minute)
		same(r, "writes in a dry run", r.writes(), 0)

		r.fenced = nil
		r.pass(10 * time.Second)
		same(r, "updates, once it may write", r.Count("PUT"), 2)
		r.pass(3 * time.Minute)
		same(r, "updates and writes", []int{r.Count("PUT"), r.writes()}, []int{2, 2})
		r.cluster.nodes = []*corev1.Node{master}
		r.open("0:3:cx33:fsn1:a")
		same(r, "owners after a restart, with their nodes gone", r.owners(), want)

		says(r, r.p.Remove(r.Context(), "a", []string{"theirs", "upstream"}), "OtherOwner", "theirs", "another")
		same(r, "deletes", r.Count("DELETE"), 1)
		r.must(r.p.Resize(r.Context(), "a", 5, 6)) // the maximum is for this cluster's servers alone
	})
}

func TestAnotherClustersServersInThePoolAreNeitherCountedNorDeleted(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.AddServer("upstreams", "a")
		r.AddServer("theirs", "a", ownedBy("another"))
		r.Age(62 * 24 * time.Hour)
		r.open("0:1:cx33:fsn1:a")
		same(r, "scale-up", r.plan(pending(1, "3")...).ScaleUps[0].To, 1)
		r.must(r.p.Resize(r.Context(), "a", 2, 3))
		r.open("0:1:cx33:fsn1:a")
		r.step()
		r.pass(20 * time.Minute)
		same(r, "what never joined", []string{r.step(), r.step()}, []string{"a-1", ""})
		r.pass(time.Minute)
		same(r, "left", r.owners(), map[string]string{"upstreams": "", "theirs": "another"})
	})
}

func TestUnreadableClusterIDBlocksRemovalAndNotGrowth(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.cluster.idErr = apierrors.NewForbidden(corev1.Resource("namespaces"), "", errors.New("no rule"))
		r.AddServer("earlier", "a", ownedBy(ourID))
		r.open("0:6:cx33:fsn1:a")
		says(r, r.fleet().Warnings, "ClusterIDUnknown", "forbidden")
		says(r, r.p.Remove(r.Context(), "a", []string{"earlier"}), "ClusterIDUnknown")
		r.must(r.p.Resize(r.Context(), "a", 1, 2))
		made, standIn := r.Creates()[0].Name, r.fleet().Owner
		same(r, "the stand-in is set", standIn != "", true)
		same(r, "owners", r.owners(), map[string]string{"earlier": "", made: standIn})

		r.cluster.idErr = nil
		r.pass(5 * time.Minute)
		same(r, "warnings", r.fleet().Warnings, nil)
		r.open("0:6:cx33:fsn1:a")
		same(r, "owners after a restart", r.owners(), map[string]string{"earlier": ourID, made: ourID})
	})
}

func TestNoStandInIsUsedWhileTheAPIServerIsDown(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.cluster.idErr = errors.New("connection refused")
		r.open("0:6:cx33:fsn1:a")
		_, err := r.p.Fleet(r.Context())
		says(r, err, "Retry", "connection refused")
		r.AddServer("earlier", "a", ownedBy(ourID))
		r.cluster.idErr = nil
		time.Sleep(serversEvery * time.Second)
		same(r, "owners", r.owners(), map[string]string{"earlier": ourID})
	})
}

func TestServerThatARestartLeftOffInItsSubnetIsStarted(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.addNetwork()
		r.env.useJSON(`"a":{"subnetIPRange":"10.0.1.0/24"}`)
		off := func(s *schema.Server) { s.Status = "off" }
		r.AddServer("half-made", "a", off, inNetwork(21), ownedBy(ourID))
		stopped := node("stopped", r.AddServer("stopped", "a", off, inNetwork(21), ownedBy(ourID)), "")
		r.cluster.nodes = []*corev1.Node{stopped}
		r.open("0:6:cx33:fsn1:a")
		r.pass(time.Minute)
		same(r, "states", []string{r.Servers("a")[0].Status, r.Servers("a")[1].Status}, []string{"running", "off"})
	})
}

func TestAnothersHalfMadeServerIsNotFinished(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		r.addNetwork()
		r.env.useJSON(`"a":{"subnetIPRange":"10.0.1.0/24"}`)
		off := func(s *schema.Server) { s.Status = "off" }
		r.AddServer("upstreams", "a", off)
		r.AddServer("theirs", "a", off, ownedBy("another"))
		r.open("0:6:cx33:fsn1:a")
		r.pass(5 * time.Minute)
		same(r, "writes", r.writes(), 0)
	})
}

func TestServerFoundUnderAnOrdersNameIsNotTakenForOurs(t *testing.T) {
	for _, pool := range []string{"a", ""} {
		inVirtualTime(t, func(r *rig) {
			r.addNetwork()
			r.env.useJSON(`"a":{"subnetIPRange":"10.0.1.0/24"}`)
			r.open("0:6:cx33:fsn1:a")
			r.p.Random = func() int64 { return 7 }
			takeName := sync.OnceFunc(func() { r.AddServer("a-7", pool) })
			r.Before = func(q *http.Request) {
				if q.Method == http.MethodPost {
					takeName()
				}
			}
			r.must(r.p.Resize(r.Context(), "a", 0, 1))
			r.pass(10 * time.Second)
			same(r, "state", r.states("a"), "Failed:Other")
			r.must(r.p.Remove(r.Context(), "a", []string{"a-7"}))
			r.pass(time.Minute)
			same(r, "writes, the refused create alone", r.writes(), 1)
			same(r, "owner", r.owners()["a-7"], "")
		})
	}
}

func TestRemoveDoesNotFollowANameToAnotherServer(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		ours := r.AddServer("a-1", "a", ownedBy(ourID))
		r.open("0:6:cx33:fsn1:a")
		r.DropServer(ours)
		r.AddServer("a-1", "a")
		r.must(r.p.Remove(r.Context(), "a", []string{"a-1"}))
		same(r, "writes", r.writes(), 0)
	})
}

func TestServerThatHasJustJoinedIsNotDeleted(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		n := node("another-name", r.AddServer("a-1", "a", ownedBy(ourID)), "")
		r.open("0:6:cx33:fsn1:a")
		r.cluster.nodes = []*corev1.Node{n}
		says(r, r.p.Remove(r.Context(), "a", []string{"a-1"}), "Retry", "another-name")
		n.Spec.Taints = []corev1.Taint{{Key: cluster.HardTaint, Effect: corev1.TaintEffectNoSchedule}}
		r.must(r.p.Remove(r.Context(), "a", []string{"a-1"}))
		same(r, "deletes", r.Count("DELETE"), 1)
	})
}

func TestServerThatMayHaveJoinedAnotherClusterIsKept(t *testing.T) {
	for name, test := range map[string]struct {
		node func(*rig) int64
		kept bool
	}{
		"our nodes are in another project": {func(*rig) int64 { return 5 }, true},
		"our nodes are in another network": {func(r *rig) int64 { return r.AddServer("master", "", inNetwork(99)) }, true},
		"our nodes are in this network":    {func(r *rig) int64 { return r.AddServer("master", "", inNetwork(21)) }, false},
		"a server of the pool is our node": {func(r *rig) int64 { return r.AddServer("z", "a", inNetwork(99)) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			inVirtualTime(t, func(r *rig) {
				r.addNetwork()
				r.AddServer("made", "a", ownedBy(ourID))
				r.AddServer("stranger", "a")
				r.cluster.nodes = []*corev1.Node{node("n", test.node(r), "")}
				r.open("0:6:cx33:fsn1:a")
				same(r, "Keep", r.group("a").Instances[0].Keep != nil, test.kept)
				same(r, "refused", r.p.Remove(r.Context(), "a", []string{"made"}) != nil, test.kept)
				same(r, "still there", r.Count("DELETE") == 0, test.kept)
			})
		})
	}
}

func TestDeletionThatHetznerDropsIsReportedAndSentAgain(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		id := r.AddServer("a-1", "a")
		r.open("0:6:cx33:fsn1:a")
		dropped := fault{Request: fmt.Sprint("DELETE /servers/", id), Status: 200, Code: "accepted"}
		r.Spoil(dropped, dropped)
		r.must(r.p.Remove(r.Context(), "a", []string{"a-1"}))
		r.pass(deleteTime + time.Minute)
		in := r.group("a").Instances[0]
		same(r, "state", in.State, cluster.Deleting)
		says(r, in.Held, "a-1", "running")
		r.pass(deleteTime + time.Minute)
		same(r, "machines and deletes", []int{len(r.group("a").Instances), r.Count("DELETE")}, []int{0, 3})
	})
}

// reporting gives a node a UID, and says how long ago it registered and its kubelet last reported.
func reporting(n *corev1.Node, ready corev1.ConditionStatus, age, silence time.Duration) *corev1.Node {
	n.UID = types.UID("uid-" + n.Name)
	n.CreationTimestamp.Time = time.Now().Add(-age)
	n.Status.Conditions[0].Status = ready
	n.Status.Conditions[0].LastHeartbeatTime.Time = time.Now().Add(-silence)
	return n
}

func witnessedBy(node string) func(*schema.Server) {
	return func(s *schema.Server) { s.Labels[ownerLabel], s.Labels[witnessLabel] = ourID, "uid-"+node }
}

func TestRestoredClusterLeavesTheOriginalsServersAlone(t *testing.T) {
	const month, backup = 30 * 24 * time.Hour, 3 * time.Hour
	inVirtualTime(t, func(r *rig) {
		restore := func(name, pool string, with ...func(*schema.Server)) *corev1.Node {
			return reporting(node(name, r.AddServer(name, pool, with...), ""), corev1.ConditionTrue, month, backup)
		}
		copies := []*corev1.Node{restore("master", ""), restore("upstreams", "a"), restore("busy", "a", witnessedBy("master"))}
		r.AddServer("since-the-backup", "a", witnessedBy("master"))
		r.Age(2 * time.Hour)
		own := reporting(node("new-master", r.AddServer("new-master", ""), ""), corev1.ConditionTrue, time.Minute, 0)
		r.cluster.nodes = append([]*corev1.Node{own}, copies...)
		r.open("0:6:cx33:fsn1:a")
		r.pass(time.Minute)
		says(r, r.p.Remove(r.Context(), "a", []string{"since-the-backup"}), "OtherOwner", "copied")

		for _, n := range copies {
			n.Status.Conditions[0].Status = corev1.ConditionUnknown
		}
		for _, nodes := range [][]*corev1.Node{r.cluster.nodes, {own}} {
			r.cluster.nodes = nodes
			r.pass(3 * time.Minute)
			same(r, "owners", r.owners(), map[string]string{"upstreams": "", "busy": "", "since-the-backup": ""})
			for name := range r.owners() {
				says(r, r.p.Remove(r.Context(), "a", []string{name}), "OtherOwner", "copied")
			}
		}
		same(r, "writes", r.writes(), 0)
	})
}

func TestNodeThatIsDownIsOursOnlyIfItReportedHere(t *testing.T) {
	const day = 24 * time.Hour
	for name, test := range map[string]struct {
		age, silence time.Duration
		ours         bool
	}{
		"it went down beside a node that is at work": {20 * day, day, true},
		"it went down before any of those came":      {20 * day, 15 * day, false},
		"its Node was copied in":                     {day, 2 * day, false},
	} {
		t.Run(name, func(t *testing.T) {
			inVirtualTime(t, func(r *rig) {
				r.cluster.nodes = []*corev1.Node{
					reporting(node("master", r.AddServer("master", ""), ""), corev1.ConditionTrue, 10*day, 0),
					reporting(node("down", r.AddServer("down", "a"), ""), corev1.ConditionUnknown, test.age, test.silence),
				}
				r.open("0:6:cx33:fsn1:a")
				in := r.group("a").Instances[0]
				same(r, "ours, and kept", []bool{in.Owner == ourID, in.Keep != nil}, []bool{test.ours, !test.ours})
			})
		})
	}
}

func TestProofOutlastsItsWitness(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		master := func(name string) []*corev1.Node {
			return []*corev1.Node{reporting(node(name, r.AddServer(name, ""), ""), corev1.ConditionTrue, time.Hour, 0)}
		}
		r.cluster.nodes = master("first")
		r.open("0:6:cx33:fsn1:a")
		r.must(r.p.Resize(r.Context(), "a", 0, 1))
		r.pass(time.Minute)
		made := r.Servers("a")[0]
		same(r, "the witness", made.Labels[witnessLabel], "uid-first")

		r.cluster.nodes = master("second")
		r.pass(3 * time.Minute)
		r.open("0:6:cx33:fsn1:a")
		same(r, "owners after a restart", r.owners(), map[string]string{made.Name: ourID})
	})
}
