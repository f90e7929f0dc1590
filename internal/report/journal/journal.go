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
	FormatVersion = 2
	// The journal shares the MiB of a ConfigMap with the status and the hints, and is sent whole with each write.
	MaxEntries, maxBytes = 500, 200 << 10
	// maxMoves keeps a busy descheduling policy from pushing out the purchases and removals.
	maxMoves = 150
	maxText  = 400
	// shownHistory is how many entries an Explanation has.
	shownHistory = 10
)

// EntryOf returns a Record's Entry, and whether it is worth keeping. The evictions of a drain that went well are
// not: the removal names its pods.
func EntryOf(r report.Record) (Entry, bool) {
	e := Entry{
		Time: r.Time.UTC().Truncate(time.Second), Action: r.Action, Outcome: r.Outcome, Group: r.Group, Node: r.Node, From: r.From, To: r.To,
		Finding:    cluster.Finding{Reason: r.Reason, Message: text.Cut(r.Message, maxText), Fix: text.Cut(r.Advice(), maxText)},
		HourlyCost: report.Round(r.HourlyCost), Pods: list.Map(r.Pods[:min(3, len(r.Pods))], report.PodKey), PodCount: len(r.Pods), Strategy: r.Strategy, Destination: r.Destination,
	}
	if e.Fix == r.Fix {
		_, e.Command = r.SplitFix()
	}
	if r.Failure != nil {
		e.Error = text.Cut(r.Failure.Message, maxText)
	}
	routine := r.Outcome == report.Skipped || r.Action == report.ScheduleReplacement && r.Outcome == report.Done || r.Action == report.Evict && r.Strategy == "" && r.Outcome != report.Failed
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
		for i := len(j) - 1; i >= max(0, len(j)-MaxEntries) && (e.Outcome == report.Failed || e.Outcome == report.Warned); i-- {
			if last := &j[i]; last.Group == e.Group && last.Node == e.Node {
				if last.Action == e.Action && last.Outcome == e.Outcome && last.Reason == e.Reason && slices.Equal(last.Pods, e.Pods) {
					e.Repeats += last.Repeats + 1
					j = slices.Delete(j, i, i+1)
				}
				break
			}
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

// Since returns the entries from a time on.
func (j Journal) Since(t time.Time) Journal {
	return slices.DeleteFunc(append(Journal{}, j...), func(e Entry) bool { return e.Time.Before(t) })
}

func (j Journal) Last(wanted func(*Entry) bool) Journal {
	found := list.Pick(j, wanted)
	return list.Map(found[max(0, len(found)-shownHistory):], func(e *Entry) Entry { return *e })
}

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
		return nil, fmt.Errorf("the journal has format version %d, and this Bellows reads up to %d: use a newer one", doc.Version, FormatVersion)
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

var renamedInVersion2 = map[report.Action]report.Action{"give-back": report.CancelScaleDown, "land": report.ScheduleReplacement}

// Title starts with the words of the log line, so that one finds the other.
func (e *Entry) Title() string {
	title := strings.TrimSuffix(string(e.Action)+" "+string(e.Outcome)+": "+cmp.Or(e.Node, e.Group), ": ")
	if e.Node == "" && e.From != e.To {
		title += fmt.Sprintf(" from %d to %d", e.From, e.To)
	}
	if e.HourlyCost != 0 && e.Outcome == report.Done {
		title += text.Either(e.HourlyCost > 0, ", +", ", -") + report.Monthly(max(e.HourlyCost, -e.HourlyCost), false) + " a month"
	}
	return title + text.Either(e.Repeats > 0, fmt.Sprintf(" (%d times)", e.Repeats+1), "")
}

func (e *Entry) Detail() string {
	parts := []string{strings.Trim(string(e.Reason)+": "+e.Message, ": "), text.Either(strings.Contains(e.Message, e.Error), "", e.Error)}
	if more := e.PodCount - len(e.Pods); len(e.Pods) > 0 {
		parts = append(parts, text.Either(e.PodCount == 1, "pod ", "pods ")+strings.Join(e.Pods, ", ")+
			text.Either(more > 0, " and "+report.Thousands(more)+" more", "")+text.Either(e.Destination == "", "", " to "+e.Destination))
	}
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), "; ")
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
