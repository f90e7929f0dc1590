package machines

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
	"github.com/bellows-autoscaler/bellows/internal/provider/machines/claim"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

const (
	// These three follow the API group's name.
	minSuffix   = claim.MinSuffix
	maxSuffix   = claim.MaxSuffix
	optionInfix = "/autoscaling-options-"

	capacityPrefix  = "capacity.cluster-autoscaler.kubernetes.io/"
	priceAnnotation = "bellows.io/hourly-price"

	// The Machine API's older keys.
	oldCPU    = MachineAPIGroup + "/vCPU"
	oldMemory = MachineAPIGroup + "/memoryMb"
	oldPods   = MachineAPIGroup + "/maxPods"
	oldGPUs   = MachineAPIGroup + "/GPU"
)

func describesNode(name string) bool {
	return strings.HasPrefix(name, capacityPrefix) || name == oldCPU || name == oldMemory ||
		name == oldPods || name == oldGPUs
}

func isLimit(name string) bool {
	return strings.HasSuffix(name, minSuffix) || strings.HasSuffix(name, maxSuffix)
}

func isSetting(name string) bool {
	return describesNode(name) || isLimit(name) || strings.Contains(name, optionInfix) || name == priceAnnotation ||
		kit.IsSetting(name)
}

// settings reads some of a group's annotations. An empty value is unset. A bad one reads as unset too, and the caller
// decides what it costs the group.
type settings struct {
	*scalable
	bad     []badValue
	ignored []*cluster.Finding
}

// badValue is an annotation that is not what it must be. The example shows the form, and is no advice on the value.
type badValue struct{ name, want, example string }

func (s *settings) text(name string) string { return strings.TrimSpace(s.annotations[name]) }

func (s *settings) reject(name, want, example string) {
	s.bad = append(s.bad, badValue{name, want, example})
}

// fault is the finding on the first bad value, for a group that cannot do without it.
func (s *settings) fault() *cluster.Finding {
	if len(s.bad) == 0 {
		return nil
	}
	bad := s.bad[0]
	fix := remedy{"correct it, in the form " + bad.example, s.key.kubectl("edit")}
	if isLimit(bad.name) {
		fix = remedy{command: s.key.kubectl("annotate") + " --overwrite " + bad.name + "=" + bad.example}
	}
	return remediable(ReasonBadAnnotation, fix,
		"the annotation %s of %s is %.80q, but must be %s", bad.name, s.key, s.annotations[bad.name], bad.want)
}

// disregard is the warning on a bad value that the group does without.
func (s *settings) disregard(bad badValue) *cluster.Finding {
	fix := remedy{"correct it or remove it", s.key.kubectl("edit")}
	if bad.example != "" {
		fix.words = "correct it, in the form " + bad.example + ", or remove it"
	}
	return remediable(ReasonAnnotationIgnored, fix,
		"the annotation %s of %s is ignored: it is %.80q, but must be %s", bad.name, s.key, s.annotations[bad.name], bad.want)
}

func (s *settings) ignore(name, why string, fix remedy) {
	s.ignored = append(s.ignored,
		remediable(ReasonAnnotationIgnored, fix, "the annotation %s of %s is ignored: %s", name, s.key, why))
}

// read parses one annotation, and returns nil if it is unset or bad.
func read[T any](s *settings, name, want, example string, parse func(string) (T, bool)) *T {
	text := s.text(name)
	if text == "" {
		return nil
	}
	value, ok := parse(text)
	if !ok {
		s.reject(name, want, example)
		return nil
	}
	return &value
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

func (s *settings) count(name string, most int, example string) int {
	want := "a whole number from 0 to " + strconv.Itoa(most)
	if most == math.MaxInt32 {
		want = "a whole number, 0 or more"
	}
	return orZero(read(s, name, want, example, func(text string) (int, bool) {
		n, err := strconv.Atoi(text)
		return n, err == nil && n >= 0 && n <= most
	}))
}

func (s *settings) number(name string, most float64, want, example string) *float64 {
	return read(s, name, want, example, func(text string) (float64, bool) {
		f, err := strconv.ParseFloat(text, 64)
		return f, err == nil && f >= 0 && f <= most
	})
}

func (s *settings) duration(name string) *time.Duration {
	return read(s, name, "a duration with its unit", "10m", func(written string) (time.Duration, bool) {
		d, err := text.ParseDuration(strings.ToLower(written))
		return d, err == nil && d >= 0
	})
}

// plainQuantity keeps out the long exponents on which resource.ParseQuantity spends minutes.
var plainQuantity = regexp.MustCompile(`^\+?[0-9.]{1,24}([A-Za-z]{0,2}|[eE][+-]?[0-9]{1,2})$`)

// parseQuantity accepts amounts that stay within an int64 when counted in thousandths.
func parseQuantity(text string) (resource.Quantity, bool) {
	if !plainQuantity.MatchString(text) {
		return resource.Quantity{}, false
	}
	q, err := resource.ParseQuantity(text)
	return q, err == nil && q.AsApproximateFloat64() <= 1<<50
}

func (s *settings) quantity(name, example string) resource.Quantity {
	return orZero(read(s, name, "a quantity", example, parseQuantity))
}

func (s *settings) limits() (lo, hi int) {
	lo = s.count(s.key.api+minSuffix, math.MaxInt32, "1")
	example := strconv.Itoa(max(lo, s.target(), 1))
	hi = s.count(s.key.api+maxSuffix, math.MaxInt32, example)
	if hi < lo {
		s.reject(s.key.api+maxSuffix, "at least the minimum of "+strconv.Itoa(lo), example)
	}
	return lo, hi
}

func (s *settings) price() cluster.Price {
	given := s.number(priceAnnotation, 1e9, "a plain number, 0 or more, without a currency", "")
	return cluster.Price{Hourly: orZero(given), Free: given != nil && *given == 0}
}

func (s *settings) options() (o cluster.GroupOptions) {
	const fraction = "a number from 0 to 1"
	for _, name := range slices.Sorted(maps.Keys(s.annotations)) {
		api, option, ok := strings.Cut(name, optionInfix)
		if !ok {
			continue
		}
		if api != s.key.api {
			s.ignore(name, "it has another API's prefix", remedy{
				words: "rename it to " + s.key.api + optionInfix + option,
			})
			continue
		}
		switch strings.ToLower(option) {
		case "scaledownutilizationthreshold":
			o.Threshold = s.number(name, 1, fraction, "0.5")
		case "scaledowngpuutilizationthreshold":
			o.GPUThreshold = s.number(name, 1, fraction, "0.5")
		case "scaledownunneededtime":
			o.UnneededTime = s.duration(name)
		case "scaledownunreadytime":
			o.UnreadyTime = s.duration(name)
		case "maxnodeprovisiontime":
			o.ProvisionTime = s.duration(name)
			if o.ProvisionTime != nil && *o.ProvisionTime == 0 { // every new machine would be given up on
				s.reject(name, "above zero", "15m")
				o.ProvisionTime = nil
			}
		case "maxnodestartuptime":
			o.StartupTime = s.duration(name)
		case "ignoredaemonsetsutilization":
			o.IgnoreDaemonSets = read(s, name, "true or false", "true", func(text string) (bool, bool) {
				b, err := strconv.ParseBool(strings.ToLower(text))
				return b, err == nil
			})
		default:
			s.ignore(name, "there is no such option", remedy{words: "correct its name, or remove it"})
		}
	}
	return o
}

// list parses an annotation whose entries are separated by commas.
func list[T any](s *settings, name, form, example string, parse func(string) (T, bool)) []T {
	return orZero(read(s, name, "a list of "+form, example, func(text string) (values []T, ok bool) {
		for _, entry := range entries(text) {
			value, ok := parse(entry)
			if !ok {
				return nil, false
			}
			values = append(values, value)
		}
		return values, true
	}))
}

type label struct{ key, value string }

func parseLabel(text string) (label, bool) {
	k, v, ok := strings.Cut(text, "=")
	l := label{strings.TrimSpace(k), strings.TrimSpace(v)}
	return l, ok && len(validation.IsQualifiedName(l.key)) == 0 && len(validation.IsValidLabelValue(l.value)) == 0
}

func parseTaint(text string) (corev1.Taint, bool) {
	pair, effect, _ := strings.Cut(text, ":")
	if !strings.Contains(pair, "=") {
		pair += "="
	}
	l, ok := parseLabel(pair)
	for _, e := range []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule,
		corev1.TaintEffectNoExecute} {
		if strings.EqualFold(strings.TrimSpace(effect), string(e)) {
			return corev1.Taint{Key: l.key, Value: l.value, Effect: e}, ok
		}
	}
	return corev1.Taint{}, false
}

func parseDriver(text string) (cluster.CSIDriver, bool) {
	l, ok := parseLabel(text)
	n, err := strconv.ParseInt(l.value, 10, 32)
	d := cluster.CSIDriver{Name: l.key}
	if n > 0 {
		d.Limit = new(int32(n))
	}
	return d, ok && err == nil
}

func parseName(text string) (string, bool) { return text, len(validation.IsQualifiedName(text)) == 0 }
