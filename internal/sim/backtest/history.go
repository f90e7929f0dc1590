// Package backtest sets runs of the simulator side by side: one for each set of flags, and beside them what a recording
// says really happened.
//
// A recording holds pods, and a replay needs demand, which is what would have been asked for under any autoscaler. The
// unit of demand is a slot. A pod that is created opens one, and a pod that its owner deletes, or that finishes, closes
// it. A pod that is evicted or lost hands its slot to the owner's next pod:
//
//	pod a   created ─────── evicted
//	pod b                    created ─────── deleted
//	slot    opens ────────────────────────── closes
//
// So the recorded autoscaler's evictions leave no trace in the demand. A job's slot lasts for as long as its last pod
// ran, from whenever the replay finds it a node. A rolling update starts when it did, and goes at the replay's pace.
package backtest

import (
	"errors"
	"io"
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/dump"
	"github.com/bellows-autoscaler/bellows/internal/recording"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// minLength is the shortest recording that is worth a replay.
const minLength = 5 * time.Second

// Opening is the snapshot with which a recording starts.
type Opening struct {
	Snapshot *cluster.Snapshot
	Time     time.Time
	// PDBs have the specs, which a Snapshot does not keep, and which say what is allowed as the replicas change.
	PDBs []*policyv1.PodDisruptionBudget
}

// Tap gathers the PDBs while the snapshot is read.
func (o *Opening) Tap(d cluster.Delta) {
	if put, ok := d.(cluster.Put); ok {
		if b, ok := put.Object.(*policyv1.PodDisruptionBudget); ok {
			o.PDBs = append(o.PDBs, b)
		}
	}
}

// History is a recording that has been read. It can be replayed any number of times.
type History struct {
	opening Opening
	length  time.Duration
	cut     bool

	pods        pods
	fleet       fleet
	edits       []edit
	controllers map[cluster.Owner]cluster.Workload
	sizes       map[cluster.Owner][]size // of each Deployment

	gaps          []gap
	daemonSets    sets.Set[string] // that changed
	changedGroups sets.Set[string]
}

// edit is a change to an object, which is nil if it was deleted.
type edit struct {
	at     time.Duration
	kind   cluster.Kind
	key    string
	object runtime.Object
}

type gap struct {
	from, to time.Duration
	open     bool
}

// Read takes in the entries of a recording, whose snapshot has been read.
func Read(r *recording.Reader, opening Opening) (*History, error) {
	h := &History{
		opening: opening, controllers: map[cluster.Owner]cluster.Workload{}, sizes: map[cluster.Owner][]size{},
		pods: newPods(opening), fleet: newFleet(opening.Snapshot),
		daemonSets: sets.New[string](), changedGroups: sets.New[string](),
	}
	maps.Insert(h.controllers, opening.Snapshot.Workloads.All())
	for _, b := range opening.PDBs {
		h.edits = append(h.edits, edit{object: b})
	}
	for {
		e, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		h.length = e.At()
		if err := h.take(&e); err != nil {
			return nil, r.Faultf("%v", err)
		}
	}
	if h.cut = r.Cut; h.length < minLength {
		return nil, errors.New("the recording covers less than " + text.Span(minLength) + ", so there is nothing to replay")
	}
	h.pods.finish(h.length)
	return h, nil
}

func (h *History) take(e *recording.Entry) error {
	switch e.Is {
	case recording.ClassDefined, recording.PodCreated, recording.PodUnschedulable, recording.PodBound, recording.PodReady,
		recording.PodEnding, recording.PodGone:
		return h.pods.take(e)
	case recording.NodeJoined, recording.NodeReady, recording.NodeMatched, recording.NodeDeleting, recording.NodeGone:
		return h.fleet.take(e, h.opening.Time)
	case recording.ObjectPut, recording.ObjectGone:
		return h.takeObject(e)
	case recording.GroupChanged:
		h.changedGroups.Insert(e.Group)
	case recording.GapBegan:
		h.gaps = append(h.gaps, gap{from: e.At(), open: true})
	case recording.GapEnded:
		if len(h.gaps) == 0 || !h.gaps[len(h.gaps)-1].open {
			return errors.New("a gap ends that has not begun")
		}
		last := &h.gaps[len(h.gaps)-1]
		last.to, last.open = e.At(), false
	case recording.Tick, recording.End:
	default:
		return errors.New(`there is no entry that is "` + string(e.Is) + `"`)
	}
	return nil
}

func (h *History) takeObject(e *recording.Entry) error {
	if e.Kind == cluster.DaemonSets {
		h.daemonSets.Insert(e.Name)
		return nil
	}
	if e.Is == recording.ObjectGone {
		// The others may still be in use, since a job can run later in a replay than it did.
		if e.Kind == cluster.PDBs || e.Kind == cluster.Services {
			h.edits = append(h.edits, edit{at: e.At(), kind: e.Kind, key: e.Name})
		}
		return nil
	}
	object, err := dump.Decode(e.Object)
	if err != nil {
		return err
	}
	switch object.(type) {
	case *appsv1.ReplicaSet, *appsv1.StatefulSet:
		alone := cluster.NewStore("")
		alone.Apply(cluster.Put{Object: object})
		for owner, w := range alone.Snapshot().Workloads.All() {
			h.controllers[owner] = w
			if set, ok := object.(*appsv1.ReplicaSet); ok {
				h.noteSize(e.At(), owner, set)
			}
		}
	case *policyv1.PodDisruptionBudget, *corev1.Namespace, *corev1.Service, *corev1.PersistentVolume,
		*corev1.PersistentVolumeClaim, *storagev1.StorageClass:
		h.edits = append(h.edits, edit{at: e.At(), object: object})
	default:
		return errors.New("its object is of a kind that is not recorded")
	}
	return nil
}
