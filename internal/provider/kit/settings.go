package kit

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/text"
	"github.com/bellows-autoscaler/bellows/internal/window"
)

// The keys of Bellows' own settings for a node group. Each overrides the flag of its name.
const (
	OnlyDuringKey  = "bellows.io/disrupt-only-during"
	NeverDuringKey = "bellows.io/never-disrupt-during"
	MaxNodeAgeKey  = "bellows.io/max-node-age"
	ConsolidateKey = "bellows.io/consolidate"
)

// ReasonBadSetting is the warning on a group's setting that cannot be read.
const ReasonBadSetting cluster.Reason = "BadGroupSetting"

// IsSetting reports whether ReadSettings would take notice of a key.
func IsSetting(key string) bool {
	meant, _ := settingMeant(key)
	return meant != ""
}

// ReadSettings reads Bellows' own settings from a group's annotations, tags or config, and passes over other keys.
// Where a key may have no dot or slash, "bellows-" stands for "bellows.io/". An empty value is unset.
//
// A setting that cannot be read, or whose key is misspelt, takes the value that disrupts least, and gives a warning
// for the Fleet.
func ReadSettings(group string, values map[string]string) (s cluster.GroupSettings, warnings []cluster.Finding) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		meant, exact := settingMeant(key)
		value := strings.TrimSpace(strings.TrimPrefix(values[key], "\ufeff"))
		if meant == "" || value == "" {
			continue
		}
		err := fmt.Errorf("its key should be %s", meant)
		if exact {
			err = readSetting(&s, meant, value)
		}
		if err == nil {
			continue
		}
		problem := fmt.Sprintf("the setting %.60s of %s is %.80q, which cannot be read: %v", key, group, value, err)
		warnings = append(warnings, *Fault(ReasonBadSetting, "correct it or remove it", "%s; until then, %s",
			problem, disruptLeast(&s, meant, problem)))
	}
	return s, warnings
}

// settingMeant returns the setting that a key names, exactly or with a slip or two. It is empty for any other key.
func settingMeant(key string) (meant string, exact bool) {
	const mostSlips = 2
	key = strings.ToLower(strings.TrimSpace(key))
	if name, ok := strings.CutPrefix(key, "bellows-"); ok {
		key = "bellows.io/" + name
	}
	if !strings.HasPrefix(key, "bellows") {
		return "", false
	}
	for _, known := range []string{OnlyDuringKey, NeverDuringKey, MaxNodeAgeKey, ConsolidateKey} {
		if len(key) <= len(known)+mostSlips && text.Distance(key, known) <= mostSlips {
			return known, key == known
		}
	}
	return "", false
}

func readSetting(s *cluster.GroupSettings, key, value string) (err error) {
	switch key {
	case OnlyDuringKey:
		s.OnlyDuring, err = parseWindows(value)
	case NeverDuringKey:
		s.NeverDuring, err = parseWindows(value)
	case MaxNodeAgeKey:
		age, bad := text.ParseDuration(strings.ToLower(value))
		if bad != nil || age < 0 {
			return errors.New("want a duration such as 30d, or 0")
		}
		s.MaxNodeAge = &age
	case ConsolidateKey:
		on, bad := strconv.ParseBool(strings.ToLower(value))
		if bad != nil {
			return errors.New("want true or false")
		}
		s.Consolidate = &on
	}
	return err
}

func parseWindows(value string) (*[]window.Window, error) {
	if strings.EqualFold(value, "none") {
		return &[]window.Window{}, nil
	}
	windows, err := window.ParseList(value)
	return &windows, err
}

// disruptLeast stands in for a setting that cannot be read, and says to what effect.
func disruptLeast(s *cluster.GroupSettings, key, problem string) (effect string) {
	switch key {
	case MaxNodeAgeKey:
		s.MaxNodeAge = new(time.Duration)
		return "no node of the group is replaced for its age"
	case ConsolidateKey:
		s.Consolidate = new(false)
		return "the group is not consolidated"
	}
	s.BadWindow = problem
	return "no pod is evicted from the group's nodes"
}
