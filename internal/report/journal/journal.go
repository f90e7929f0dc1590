// Package journal keeps the recent actions of the controller, which are stored in the status ConfigMap and shown by
// bellows history. [EntryOf] and [Journal.With] add to one, and [Journal.Encode] and [Parse] store and read it.
package journal

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/internal/list"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Journal is what the controller has done, oldest first. It is a value: no method changes its receiver.
type Journal []Entry

// Entry is the part of a Record that is kept. Its JSON is stored, and is that of "bellows history -o json".
type Entry struct {
	Time    time.Time      `json:"time"`
	Action  report.Action  `json:"action"`
	Outcome report.Outcome `json:"outcome"`
	Group   string         `json:"group,omitempty"`
	Node    string         `json:"node,omitempty"`
	From    int            `json:"from,omitempty"`
	To      int            `json:"to,omitempty"`
	cluster.Finding
	Error      string  `json:"error,omitempty"`
	HourlyCost float64 `json:"hourlyCost,omitempty"`
	// Pods are the first few of PodCount.
	Pods        []string       `json:"pods,omitempty"`
	PodCount    int            `json:"podCount,omitempty"`
	Strategy    cluster.Reason `json:"strategy,omitempty"`
	Destination string         `json:"destination,omitempty"`
	// Repeats counts the earlier tries that ended the same way, and that this entry has replaced.
	Repeats int `json:"repeats,omitempty"`
}

const (
	// FormatVersion rises with each change that an earlier release would misread. [Parse] migrates the older ones.
	FormatVersion = 2
	// The journal shares the MiB of a ConfigMap with the status and the saved state, and is sent whole with each write.
	MaxEntries, maxBytes = 500, 200 << 10
	// maxMoves keeps a busy descheduling policy from pushing out the scale-ups and removals.
	maxMoves = 150
	maxText  = 400
	// shownHistory is how many entries an Answer has.
	shownHistory = 10
)

// EntryOf returns a Record's Entry, and whether it is worth keeping. The evictions of a drain that went well are
// not: the removal names its pods.
func EntryOf(r report.Record) (Entry, bool) {
	e := Entry{
		Time:        r.Time.UTC().Truncate(time.Second),
		Action:      r.Action,
		Outcome:     r.Outcome,
		Group:       r.Group,
		Node:        r.Node,
		From:        r.From,
		To:          r.To,
		HourlyCost:  report.Round(r.HourlyCost),
		Pods:        list.Map(r.Pods[:min(3, len(r.Pods))], report.PodKey),
		PodCount:    len(r.Pods),
		Strategy:    r.Strategy,
		Destination: r.Destination,
	}
	e.Reason = r.Reason
	e.Message = text.Cut(r.Message, maxText)
	e.Fix = text.Cut(r.Advice(), maxText)
	if e.Fix == r.Fix {
		_, e.Command = r.SplitFix()
	}
	if r.Failure != nil {
		e.Error = text.Cut(r.Failure.Message, maxText)
	}
	routine := r.Outcome == report.Skipped || r.Action == report.Steer ||
		r.Action == report.ScheduleReplacement && r.Outcome == report.Done ||
		r.Action == report.Evict && r.Strategy == "" && r.Outcome != report.Failed
	return e, !routine
}

// With returns the Journal with later entries added, and the oldest dropped if it is full. A failure that repeats
// takes one entry.
func (j Journal) With(entries ...Entry) Journal {
	j = slices.Clone(j)
	moves := 0
	for _, e := range entries {
		if e.Action == report.Pause {
			// Each new leader records the pause that it finds.
			last := j.LastPause()
			if last != nil && last.Action == report.Pause && last.Finding == e.Finding {
				continue
			}
		}
		if i := j.earlierTry(e); i >= 0 {
			e.Repeats += j[i].Repeats + 1
			j = slices.Delete(j, i, i+1)
		}
		j = append(j, e)
	}
	kept := make(Journal, 0, min(len(j), MaxEntries))
	for _, e := range slices.Backward(j) {
		if e.Strategy != "" {
			moves++
		}
		if len(kept) < MaxEntries && (e.Strategy == "" || moves <= maxMoves) {
			kept = append(kept, e)
		}
	}
	slices.Reverse(kept)
	return kept
}

// earlierTry finds the entry that a failure or a warning repeats, or returns -1. Only the latest entry about the same
// node or group counts.
func (j Journal) earlierTry(e Entry) int {
	if e.Outcome != report.Failed && e.Outcome != report.Warned {
		return -1
	}
	for i := len(j) - 1; i >= max(0, len(j)-MaxEntries); i-- {
		last := &j[i]
		if last.Group != e.Group || last.Node != e.Node {
			continue
		}
		if last.Action == e.Action && last.Outcome == e.Outcome && last.Reason == e.Reason &&
			slices.Equal(last.Pods, e.Pods) {
			return i
		}
		break
	}
	return -1
}

// Since returns the entries from a time on.
func (j Journal) Since(t time.Time) Journal {
	return slices.DeleteFunc(append(Journal{}, j...), func(e Entry) bool { return e.Time.Before(t) })
}

// Last returns the latest few entries.
func (j Journal) Last() Journal { return slices.Clip(j[max(0, len(j)-shownHistory):]) }

// Encode returns the stored form: JSON with an entry on each line, as many of the newest as there is room for.
func (j Journal) Encode() string {
	var lines []string
	size := 0
	for _, e := range slices.Backward(j) {
		var line strings.Builder
		err := json.NewEncoder(text.JSONWriter(&line)).Encode(e)
		if err != nil { // a price that is no number
			continue
		}
		size += line.Len() + len(",")
		if size > maxBytes {
			break
		}
		lines = append(lines, strings.TrimSpace(line.String()))
	}
	if len(lines) == 0 {
		return ""
	}
	slices.Reverse(lines)
	return fmt.Sprintf("{\"version\":%d,\"entries\":[\n%s\n]}\n", FormatVersion, strings.Join(lines, ",\n"))
}

// Parse reads what Encode wrote, in this format version or an earlier one.
func Parse(stored string) (Journal, error) {
	if stored == "" {
		return nil, nil
	}
	var doc struct {
		Version int     `json:"version"`
		Entries Journal `json:"entries"`
	}
	switch err := json.Unmarshal([]byte(stored), &doc); {
	case doc.Version > FormatVersion:
		return nil, fmt.Errorf("the journal has format version %d, and this Bellows reads up to %d: use a newer one",
			doc.Version, FormatVersion)
	case err != nil:
		return nil, fmt.Errorf("the journal is damaged: %w", err)
	case doc.Version < 1:
		return nil, fmt.Errorf("the journal is damaged: its format version is %d", doc.Version)
	}
	if doc.Version == 1 {
		for i, e := range doc.Entries {
			doc.Entries[i].Action = cmp.Or(renamedInVersion2[e.Action], e.Action)
		}
	}
	return doc.Entries, nil
}

var renamedInVersion2 = map[report.Action]report.Action{"give-back": report.CancelScaleDown,
	"land": report.ScheduleReplacement}

// Title starts with the words of the log line, so that one finds the other.
func (e *Entry) Title() string {
	title := strings.TrimSuffix(string(e.Action)+" "+string(e.Outcome)+": "+cmp.Or(e.Node, e.Group), ": ")
	if e.Node == "" && e.From != e.To {
		title += fmt.Sprintf(" from %d to %d", e.From, e.To)
	}
	if e.HourlyCost != 0 && e.Outcome == report.Done {
		title += text.Either(e.HourlyCost > 0, ", +",
			", -") + report.Monthly(max(e.HourlyCost, -e.HourlyCost), false) + " a month"
	}
	return title + text.Either(e.Repeats > 0, fmt.Sprintf(" (%d times)", e.Repeats+1), "")
}

// Detail says why the action was taken, what went wrong, and which pods it was about.
func (e *Entry) Detail() string {
	var parts []string
	if why := strings.Trim(string(e.Reason)+": "+e.Message, ": "); why != "" {
		parts = append(parts, why)
	}
	if !strings.Contains(e.Message, e.Error) { // a cloud's error is often quoted in the message already
		parts = append(parts, e.Error)
	}
	if len(e.Pods) > 0 {
		pods := text.Either(e.PodCount == 1, "pod ", "pods ") + strings.Join(e.Pods, ", ")
		if more := e.PodCount - len(e.Pods); more > 0 {
			pods += " and " + report.Thousands(more) + " more"
		}
		if e.Destination != "" {
			pods += " to " + e.Destination
		}
		parts = append(parts, pods)
	}
	return strings.Join(parts, "; ")
}

// LastPause returns the latest entry that begins or ends a pause, or nil.
func (j Journal) LastPause() *Entry {
	for i, e := range slices.Backward(j) {
		if e.Action == report.Resume || e.Action == report.Pause && e.Outcome != report.Failed {
			return &j[i]
		}
	}
	return nil
}
