package plan

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"time"
)

const (
	hintsVersion = 1
	// maxHints leaves most of a ConfigMap's 1 MiB to the status.
	maxHints    = 256 << 10
	actionsSize = 150
	sumKey      = `,"sum":`
)

// hints is the stored form of what is worth keeping across a restart. All of it may be lost.
type hints struct {
	Version int                   `json:"version"`
	Groups  map[string]groupHints `json:"groups,omitempty"`
	Owners  map[string]ownerHints `json:"owners,omitempty"`
	Since   time.Time             `json:"since,omitzero"`
	// Actions are by group, and the cluster's are under the empty name.
	Actions map[string]lastActions `json:"actions,omitempty"`
	// Replaced is when consolidation last bought.
	Replaced time.Time `json:"replaced,omitzero"`
	Aim      *aim      `json:"aim,omitempty"`
	// Sum comes last, and may be absent. A changed digit leaves the JSON well-formed, and could buy a useless node.
	Sum string `json:"sum,omitempty"`
}

type groupHints struct {
	// Definition is the one that Learned belongs to. DefinedAt is when it replaced another: older nodes teach nothing.
	Definition  string    `json:"definition,omitempty"`
	DefinedAt   time.Time `json:"definedAt,omitzero"`
	Learned     *shape    `json:"learned,omitempty"`
	LearnedAt   time.Time `json:"learnedAt,omitzero"` // when the group last had a node, to the hour
	BootSeconds int       `json:"bootSeconds,omitempty"`
	Backoff     *Backoff  `json:"backoff,omitempty"`
	// Own lists the machines without a node that only their history shows to be this cluster's.
	Own      []string  `json:"own,omitempty"`
	ForMoves probation `json:"forMoves,omitzero"`
	ForFleet probation `json:"forFleet,omitzero"` // of consolidation's purchases
}

// Hints returns what is worth keeping across a restart, versioned and capped. It changes only when they do.
func (m *Memory) Hints() []byte {
	all, size := hints{Version: hintsVersion, Since: m.since, Replaced: m.replaced}, 0
	if m.actions != (lastActions{}) {
		put(&all.Actions, "", m.actions)
	}
	for _, id := range slices.Sorted(maps.Keys(m.groups)) {
		if a := m.groups[id].actions; id != "" && a != (lastActions{}) && size+len(id)+actionsSize <= maxHints {
			size += len(id) + actionsSize
			put(&all.Actions, id, a)
		}
		g := m.groups[id].groupHints
		if g.Learned == nil && g.Backoff == nil && g.BootSeconds == 0 && len(g.Own) == 0 &&
			g.DefinedAt.IsZero() && g.ForMoves.Bought.IsZero() && g.ForFleet.Bought.IsZero() {
			continue
		}
		if text, err := json.Marshal(g); err == nil && size+len(id)+len(text) <= maxHints {
			size += len(id) + len(text)
			put(&all.Groups, id, g)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(m.moves.owners)) {
		if text, err := json.Marshal(m.moves.owners[key]); err == nil && size+len(key)+len(text) <= maxHints {
			size += len(key) + len(text)
			put(&all.Owners, key, m.moves.owners[key])
		}
	}
	if text, err := json.Marshal(m.aim); err == nil && size+len(text) <= maxHints {
		all.Aim = m.aim
	}
	text, err := json.Marshal(all)
	if err != nil {
		return nil
	}
	return sealed(text[:len(text)-1])
}

// sealed closes a JSON object with a checksum of it.
func sealed(open []byte) []byte {
	return fmt.Appendf(slices.Clip(open), `%s"%08x"}`, sumKey, crc32.ChecksumIEEE(open))
}

// Restore takes back the Hints of an earlier process. On an error it takes none.
func (m *Memory) Restore(text []byte) error {
	if len(text) == 0 {
		return nil
	}
	var all hints
	if err := json.Unmarshal(text, &all); err != nil {
		return fmt.Errorf("reading stored hints: %w", err)
	}
	if all.Version != hintsVersion {
		return fmt.Errorf("stored hints have version %d, and this release reads version %d", all.Version, hintsVersion)
	}
	if i := bytes.LastIndex(text, []byte(sumKey)); all.Sum != "" && i >= 0 && !bytes.Equal(sealed(text[:i]), bytes.TrimSpace(text)) {
		return errors.New("stored hints do not match their checksum")
	}
	for id, g := range all.Groups {
		if g.Learned != nil && slices.Contains(g.Learned.Slices, nil) {
			return fmt.Errorf("the stored template of %q is damaged", id)
		}
	}
	m.moves.owners = all.Owners
	for id, g := range all.Groups {
		put(&m.groups, id, groupMemory{groupHints: g})
	}
	m.since, m.actions, m.replaced, m.aim = all.Since, all.Actions[""], all.Replaced, all.Aim
	for id, a := range all.Actions {
		m.update(id, func(g *groupMemory) { g.actions = a })
	}
	return nil
}
