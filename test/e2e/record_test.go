package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

// backtest is the part of simulate's JSON that these tests read.
type backtest struct {
	Comparison []struct {
		Cost                          float64
		NodesAdded, Waited, Evictions int
	}
	NotModelled []string
}

func startRecorder(t *testing.T, c *rig.Cluster, as *rig.Identity) (recorder *rig.Process, file string) {
	t.Helper()
	file = filepath.Join(t.TempDir(), "recording.json.gz")
	recorder = c.Start(rig.Command{As: as, Args: []string{"record", "-o", file}})
	waitToSay(c, recorder, "recording to")
	return recorder, file
}

func waitToSay(c *rig.Cluster, p *rig.Process, words string) {
	c.Eventually("the recorder to say "+words, func() error { return rig.Equal(strings.Contains(p.Log(), words), true) })
}

func simulateRecording(c *rig.Cluster, file string, flags ...string) (b backtest, _ error) {
	r := c.Run(rig.Command{Args: append([]string{"simulate", file, "-o", "json"}, flags...)})
	if r.Code != 0 {
		return b, fmt.Errorf("bellows simulate: %s", r.Stderr)
	}
	return b, json.Unmarshal([]byte(r.Stdout), &b)
}

// Bellows scales the cluster that is recorded, so a replay with the same flags must do what it did.
func TestRecordAndReplayAgreeWithTheRealRun(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	group := c.Machines(rig.ClusterAPI).Add(rig.Group{Name: "std", Min: 1, Max: 5, Replicas: 2, Boot: 2 * time.Second})
	c.Place(rig.Pod("web", "1200m", "100Mi"), group.Nodes()...)
	reader := c.Identity(rig.ClusterAPI.Role())
	recorder, file := startRecorder(t, c, reader)

	c.Autoscale(c.Identity(rig.ClusterAPI.Role()), "--cloud-provider=clusterapi")
	c.WaitNodes(1)
	c.WaitRunning("web", 2)
	c.Create(rig.ReplicaSet(rig.Pod("batch", "3", "100Mi"), 2))
	c.WaitRunning("batch", 2)
	c.Eventually("the file to show it while it is being written", func() error {
		b, err := simulateRecording(c, file)
		if err != nil {
			return err
		}
		return rig.Equal(b.Comparison[0].Waited, 2)
	})
	if code := recorder.Stop(); code != 0 {
		t.Fatalf("the recorder ended with %d:\n%s", code, recorder.Log())
	}
	if writes := reader.Writes(); len(writes) > 0 {
		t.Errorf("the recorder wrote: %v", writes)
	}

	b, err := simulateRecording(c, file, append(rig.QuickFlags(), "--compare=--scale-down-enabled=false")...)
	if err != nil {
		t.Fatal(err)
	}
	happened, same, kept := b.Comparison[0], b.Comparison[1], b.Comparison[2]
	t.Logf("recorded %+v, replayed %+v, without scale-down %+v", happened, same, kept)
	if happened.Evictions != 1 || happened.NodesAdded != 2 || happened.Waited != 2 || happened.Cost <= 0 {
		t.Errorf("recorded %+v, want 1 eviction, and 2 pods that waited for 2 nodes", happened)
	}
	if same.Evictions != 1 || same.NodesAdded != 2 || same.Waited != 2 {
		t.Errorf("replayed %+v, want what was recorded", same)
	}
	if kept.Evictions != 0 || kept.Cost <= same.Cost {
		t.Errorf("without scale-down %+v, want no eviction and a higher cost than %v", kept, same.Cost)
	}
	if strings.Contains(strings.Join(b.NotModelled, " "), "has no end") {
		t.Errorf("the recording was not closed: %v", b.NotModelled)
	}
}

func TestRecordMarksAGapAndOutlivesAKill(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	c.Machines(rig.ClusterAPI).Add(rig.Group{Name: "std", Max: 5, Replicas: 1})
	reader := c.Identity(rig.ClusterAPI.Role())
	link := reader.Link()
	recorder, file := startRecorder(t, c, reader)
	waitedAre := func(n int) func() error {
		return func() error {
			b, err := simulateRecording(c, file)
			if err != nil {
				return err
			}
			return rig.Equal(b.Comparison[0].Waited, n)
		}
	}
	c.Create(rig.ReplicaSet(rig.Pod("before", "100", "100Mi"), 1))
	c.Eventually("a pod to be recorded", waitedAre(1))

	link.Cut()
	waitToSay(c, recorder, "will have a gap")
	c.Create(rig.ReplicaSet(rig.Pod("unseen", "100", "100Mi"), 2))
	c.WaitUnschedulable("unseen", 2)
	link.Restore()
	waitToSay(c, recorder, "watching the cluster again")
	c.Eventually("the pods of the gap to be recorded", waitedAre(3))
	recorder.Kill()

	b, err := simulateRecording(c, file)
	said := strings.Join(b.NotModelled, "\n")
	if err != nil || !strings.Contains(said, "has no end") || !strings.Contains(said, "in 1 gap") {
		t.Errorf("got %v, and caveats that lack the kill or the gap:\n%s", err, said)
	}
}
