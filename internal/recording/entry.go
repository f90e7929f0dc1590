// Package recording writes and reads the files of "bellows record": a snapshot of a cluster, and then what happened to
// its pods and nodes. A recording holds facts alone. sim/backtest works out the demand behind them.
//
// The file is gzipped JSON, an object a line: a head, a snapshot as package dump writes it, and entries in order of
// time. docs/reference/recordings.md describes them.
package recording

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Version is the format that is written. internal/cli/testdata has a sample of each.
const Version = 1

// The limits of a recording, which docs/reference/recordings.md states.
const (
	MaxLength  = 31 * 24 * time.Hour
	maxEntries = 200_000_000
	maxValue   = 16 << 20 // bytes in one line
)

type head struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Version    int    `json:"version"`
}

var ownHead = head{"bellows.io/v1", "Recording", Version}

// Entry is one thing that the recorder saw. Is says which other fields are set.
type Entry struct {
	Millis int64 `json:"ms"` // since the snapshot
	Is     What  `json:"is"`

	// Pod and Class are numbers from 1, in order of first mention. A pod of the snapshot has its Name at that mention.
	Pod   int    `json:"pod,omitzero"`
	Class int    `json:"class,omitzero"`
	Name  string `json:"name,omitzero"`
	// Cause is the reason of the pod's DisruptionTarget condition.
	Cause string `json:"cause,omitzero"`

	CPU    int64   `json:"milliCPU,omitzero"` // allocatable, as is Memory
	Memory int64   `json:"memory,omitzero"`
	Price  float64 `json:"price,omitzero"` // by the hour, estimated from the node's size
	Group  string  `json:"group,omitzero"`
	// Created is when the node's machine was, if the provider says.
	Created time.Time `json:"created,omitzero"`

	Kind   cluster.Kind   `json:"kind,omitzero"`
	Object jsontext.Value `json:"object,omitzero"`
	Count  int            `json:"count,omitzero"`
}

// At is the time since the snapshot.
func (e *Entry) At() time.Duration { return time.Duration(e.Millis) * time.Millisecond }

// What is the kind of an Entry.
type What string

// The kinds of Entry. The pods of DaemonSets, static pods and pods with scheduling gates have none.
const (
	ClassDefined     What = "class"         // Class, and a pod of it as Object
	PodCreated       What = "created"       // Pod and Class
	PodUnschedulable What = "unschedulable" // Pod, as for the next four
	PodBound         What = "bound"
	PodReady         What = "ready"  // for the first time
	PodEnding        What = "ending" // and any Cause
	PodGone          What = "gone"   // it has finished or been deleted; any Cause, unless it was ending

	NodeJoined   What = "node"          // Name, as for the next four, and Price
	NodeReady    What = "node-ready"    // for the first time; CPU, Memory and Price
	NodeMatched  What = "node-group"    // Group and Created
	NodeDeleting What = "node-deleting" // the provider shows its machine so
	NodeGone     What = "node-gone"

	ObjectPut    What = "object"      // Kind, Name and Object
	ObjectGone   What = "object-gone" // Kind and Name
	GroupChanged What = "group"       // Group is new, or has new limits

	GapBegan What = "gap" // pods or nodes cannot be seen
	GapEnded What = "gap-end"
	Tick     What = "tick" // the recorder was alive
	End      What = "end"  // Count entries came before it
)
