package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/plan"
)

const (
	savedVersion = 1
	// maxSaved leaves most of a ConfigMap's 1 MiB to the status.
	maxSaved    = 256 << 10
	actionsSize = 150
	sumKey      = `,"sum":`
)

// savedState is the stored form of what is worth keeping across a restart. All of it may be lost.
type savedState struct {
	Version int                    `json:"version"`
	Groups  map[string]savedGroup  `json:"groups,omitempty"`
	Owners  map[string]OwnerRecord `json:"owners,omitempty"`
	Since   time.Time              `json:"since,omitzero"`
	// Actions are by group, and the cluster's are under the empty name.
	Actions map[string]lastActions `json:"actions,omitempty"`
	// Replaced is when consolidation last added nodes.
	Replaced time.Time             `json:"replaced,omitzero"`
	Aim      *plan.TargetFleet     `json:"aim,omitempty"`
	Growth   []demandSample        `json:"growth,omitempty"`
	Trials   map[string]plan.Trial `json:"trials,omitempty"`
	// Sum comes last, and may be absent. A changed digit leaves the JSON well-formed, and could add a useless node.
	Sum string `json:"sum,omitempty"`
}

type savedGroup struct {
	// Definition is the one that Learned belongs to. DefinedAt is when it replaced another: older nodes teach nothing.
	Definition  string        `json:"definition,omitempty"`
	DefinedAt   time.Time     `json:"definedAt,omitzero"`
	Learned     *shape        `json:"learned,omitempty"`
	LearnedAt   time.Time     `json:"learnedAt,omitzero"` // when the group last had a node, to the hour
	BootSeconds int           `json:"bootSeconds,omitempty"`
	Backoff     *plan.Backoff `json:"backoff,omitempty"`
	// Own lists the machines without a node that only their history shows to be this cluster's.
	Own      []string      `json:"own,omitempty"`
	ForMoves plan.NewNodes `json:"forMoves,omitzero"`
	ForFleet plan.NewNodes `json:"forFleet,omitzero"` // of consolidation and replacement
}

// Save returns what is worth keeping across a restart, versioned and capped. It changes only when they do.
func (m *Memory) Save() []byte {
	all := savedState{Version: savedVersion, Since: m.since, Replaced: m.LastReplacement}
	size := 0
	if m.Actions != (lastActions{}) {
		put(&all.Actions, "", m.Actions)
	}
	for _, id := range slices.Sorted(maps.Keys(m.groups)) {
		if a := m.groups[id].Actions; id != "" && a != (lastActions{}) && size+len(id)+actionsSize <= maxSaved {
			size += len(id) + actionsSize
			put(&all.Actions, id, a)
		}
		g := m.groups[id].savedGroup
		if g.Learned == nil && g.Backoff == nil && g.BootSeconds == 0 && len(g.Own) == 0 &&
			g.DefinedAt.IsZero() && g.ForMoves.Added.IsZero() && g.ForFleet.Added.IsZero() {
			continue
		}
		if text, err := json.Marshal(g); err == nil && size+len(id)+len(text) <= maxSaved {
			size += len(id) + len(text)
			put(&all.Groups, id, g)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(m.Moves.Owners)) {
		if text, err := json.Marshal(m.Moves.Owners[key]); err == nil && size+len(key)+len(text) <= maxSaved {
			size += len(key) + len(text)
			put(&all.Owners, key, m.Moves.Owners[key])
		}
	}
	if text, err := json.Marshal(m.Trials); err == nil && size+len(text) <= maxSaved {
		size += len(text)
		all.Trials = m.Trials
	}
	if text, err := json.Marshal(m.TargetFleet); err == nil && size+len(text) <= maxSaved {
		size += len(text)
		all.Aim = m.TargetFleet
	}
	if text, err := json.Marshal(m.growth); err == nil && size+len(text) <= maxSaved {
		all.Growth = m.growth
	}
	text, err := json.Marshal(all)
	if err != nil {
		return nil
	}
	return sealed(text[:len(text)-1])
}

// sealed ends a JSON object with a checksum of it.
func sealed(object []byte) []byte {
	return fmt.Appendf(slices.Clip(object), `%s"%08x"}`, sumKey, crc32.ChecksumIEEE(object))
}

// Restore loads the saved state of an earlier process. On an error it takes none.
func (m *Memory) Restore(text []byte) error {
	if len(text) == 0 {
		return nil
	}
	var all savedState
	if err := json.Unmarshal(text, &all); err != nil {
		return fmt.Errorf("reading the saved state: %w", err)
	}
	if all.Version != savedVersion {
		return fmt.Errorf("the saved state has version %d, and this release reads version %d", all.Version, savedVersion)
	}
	if i := bytes.LastIndex(text, []byte(sumKey)); all.Sum != "" && i >= 0 &&
		!bytes.Equal(sealed(text[:i]), bytes.TrimSpace(text)) {
		return errors.New("the saved state does not match its checksum")
	}
	for id, g := range all.Groups {
		if g.Learned != nil && slices.Contains(g.Learned.Slices, nil) {
			return fmt.Errorf("the stored template of %q is damaged", id)
		}
	}
	m.Moves.Owners = all.Owners
	for id, g := range all.Groups {
		put(&m.groups, id, GroupMemory{savedGroup: g})
	}
	m.since = all.Since
	m.Actions = all.Actions[""]
	m.LastReplacement = all.Replaced
	m.TargetFleet = all.Aim
	m.Trials = all.Trials
	m.growth = all.Growth
	for id, a := range all.Actions {
		m.update(id, func(g *GroupMemory) { g.Actions = a })
	}
	return nil
}
