package machines

import (
	"encoding/json"
	"fmt"
)

const (
	recordAnnotation = "bellows.io/marked-at"
	recordVersion    = 1
)

// record goes on a Machine in the same update as its mark, and is void without one. It cannot go on the scalable
// object, of which some roles may write only the scale.
//
// Replicas is lowered only at the recorded generation, and lowering it makes a new one. So whoever reads the record
// later knows whether that is still to do.
type record struct {
	Version    int   `json:"version"`
	Generation int64 `json:"generation"` // of the scalable object
}

func formatRecord(generation int64) string {
	return fmt.Sprintf(`{"version":%d,"generation":%d}`, recordVersion, generation)
}

// parseRecord returns the generation, or 0 for a record that is absent, garbled or newer. That is safe: a group
// with more machines than replicas is not lowered again.
func parseRecord(text string) int64 {
	var r record
	if text == "" || json.Unmarshal([]byte(text), &r) != nil || r.Version != recordVersion {
		return 0
	}
	return max(0, r.Generation)
}
