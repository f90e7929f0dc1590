package flags

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bellows-autoscaler/bellows/internal/control/grace"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

func parseRange(text string) (plan.Range, error) {
	first, second, _ := strings.Cut(text, ":")
	low, errLow := strconv.ParseInt(first, 10, 64)
	high, errHigh := strconv.ParseInt(second, 10, 64)
	switch {
	case errLow != nil || errHigh != nil || low < 0:
		return plan.Range{}, errors.New("want MIN:MAX as two whole numbers, 0 or more")
	case low > high:
		return plan.Range{}, fmt.Errorf("the minimum %d is above the maximum %d", low, high)
	}
	return plan.Range{Min: low, Max: high}, nil
}

// parseGroup checks the part of --nodes that all providers share.
func parseGroup(text string) ([]string, error) {
	parts := strings.SplitN(text, ":", 3)
	if len(parts) < 3 || parts[2] == "" {
		return nil, errors.New("want MIN:MAX:NAME" + nodesForms(", or for ", " "))
	}
	_, err := parseRange(parts[0] + ":" + parts[1])
	return []string{text}, err
}

func gpuLimits(into *map[string]plan.Range) value {
	return value{form: "TYPE:MIN:MAX", repeats: true, set: func(text string) error {
		kind, limits, _ := strings.Cut(text, ":")
		if kind == "" || strings.Count(limits, ":") != 1 {
			return errors.New("want TYPE:MIN:MAX, such as nvidia-l4:0:8")
		}
		if *into == nil {
			*into = map[string]plan.Range{}
		}
		var err error
		(*into)[kind], err = parseRange(limits)
		return err
	}}
}

func parseExpanders(text string) ([]plan.Expander, error) {
	if text == "" {
		return nil, nil
	}
	var known []string
	for _, e := range []plan.Expander{plan.Priority, plan.LeastWaste, plan.LeastNodes, plan.MostPods, plan.Cheapest,
		plan.GRPC, plan.Random} {
		known = append(known, string(e))
	}
	var chain []plan.Expander
	for name := range strings.SplitSeq(text, ",") {
		if err := among(name, known); err != nil {
			return nil, fmt.Errorf("no expander is called %q: %w", name, err)
		}
		if slices.Contains(chain, plan.Expander(name)) {
			return nil, fmt.Errorf("%s is named twice", name)
		}
		if slices.Contains(chain, plan.Random) {
			return nil, errors.New("random must come last, since it leaves nothing to choose from")
		}
		chain = append(chain, plan.Expander(name))
	}
	return chain, nil
}

func parseGrace(text string) (grace.Bands, error) {
	seconds, err := strconv.ParseInt(text, 0, 32)
	if err != nil || seconds < 0 {
		return nil, errors.New("want a whole number of seconds, 0 or more")
	}
	return grace.Bands{{Cap: time.Duration(seconds) * time.Second}}, nil
}

// graceBands leaves the single band of --max-graceful-termination-sec in place when its text is empty.
func graceBands(into *grace.Bands) value {
	return value{form: "PRIORITY:SECONDS,...", set: func(text string) error {
		if text == "" {
			return nil
		}
		var bands grace.Bands
		for pair := range strings.SplitSeq(text, ",") {
			first, second, _ := strings.Cut(pair, ":")
			priority, errPriority := strconv.ParseInt(first, 10, 32)
			seconds, errSeconds := strconv.ParseInt(second, 10, 32)
			if errPriority != nil || errSeconds != nil || seconds < 0 {
				return errors.New("want PRIORITY:SECONDS,..., such as 0:60,10000:300")
			}
			if slices.ContainsFunc(bands, func(b grace.Band) bool { return b.Priority == int32(priority) }) {
				return fmt.Errorf("priority %d is named twice", priority)
			}
			bands = append(bands, grace.Band{Priority: int32(priority), Cap: time.Duration(seconds) * time.Second})
		}
		slices.SortFunc(bands, func(a, b grace.Band) int { return cmp.Compare(a.Priority, b.Priority) })
		*into = bands
		return nil
	}}
}

// gates is a list of feature gates, each of which is given to set.
func gates(set func(name string, on bool) error) value {
	return value{repeats: true, form: "NAME=BOOL,...", set: func(text string) error {
		for gate := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
			name, state, _ := strings.Cut(gate, "=")
			on, err := parseBool(strings.TrimSpace(state))
			name = strings.TrimSpace(name)
			if err != nil || name == "" {
				return errors.New("want NAME=true or NAME=false, joined by commas")
			}
			if err := set(name, on); err != nil {
				return err
			}
		}
		return nil
	}}
}

func schedulerProfile(into *fit.Config) value {
	return oneOf(&into.Preset, fit.LowNodeUtilization, fit.HighNodeUtilization, fit.NoScoring)
}

// softTaints is a count whose zero the planner must know of too.
func softTaints(most *int, off *bool) value {
	v := count(most)
	set := v.set
	v.set = func(text string) error {
		err := set(text)
		*off = *most == 0
		return err
	}
	return v
}

func schedulerGates(into *fit.Config) value {
	return gates(func(name string, on bool) error { into.SetGate(name, on); return nil })
}

func parseNamespace(text string) (string, error) {
	if len(validation.IsDNS1123Label(text)) > 0 {
		return "", errors.New("want a namespace's name: up to 63 lower-case letters, digits and hyphens")
	}
	return text, nil
}

func parseName(text string) (string, error) {
	if len(validation.IsDNS1123Subdomain(text)) > 0 {
		return "", errors.New("want an object's name: lower-case letters, digits, hyphens and dots")
	}
	return text, nil
}

func parseAddress(text string) (string, error) {
	if _, _, err := net.SplitHostPort(text); err != nil && text != "" {
		return "", errors.New("want HOST:PORT or :PORT, such as :8085")
	}
	return text, nil
}

func readSchedulerConfig(path string) (fit.Config, error) {
	if path == "" {
		return fit.Config{}, nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return fit.Config{}, err
	}
	return fit.ParseConfig(content)
}
