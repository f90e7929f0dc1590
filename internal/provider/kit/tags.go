package kit

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// NodeTags is what a group's tags, and the like, say of a new node. A later entry replaces an earlier one of its name.
// Each method that adds one reports whether it is valid, and drops it if not.
type NodeTags struct {
	Labels  map[string]string
	Taints  []corev1.Taint
	Amounts map[string]string // valid quantities, by resource
}

// NewNodeTags has no entries.
func NewNodeTags() NodeTags {
	return NodeTags{Labels: map[string]string{}, Amounts: map[string]string{}}
}

// TemplateTag starts the keys of cluster-autoscaler's tags for a group's template and options.
const TemplateTag = "k8s.io/cluster-autoscaler/node-template/"

// eachTemplateTag visits those tags in order. Decode, if set, undoes the cloud's spelling of a key.
func eachTemplateTag(tags map[string]string, decode func(string) string, visit func(key, kind, name string)) {
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		plain := key
		if decode != nil {
			plain = decode(key)
		}
		if n := len(TemplateTag); len(plain) > n && strings.EqualFold(plain[:n], TemplateTag) {
			kind, name, _ := strings.Cut(plain[n:], "/")
			visit(key, strings.ToLower(kind), name)
		}
	}
}

// AddAll reads a group's node-template tags, and warns of those that are not valid. Decode may be nil.
func (s *NodeTags) AddAll(r *Reader, tags map[string]string, decode func(key string) string) {
	eachTemplateTag(tags, decode, func(key, kind, name string) {
		if want := s.add(kind, name, tags[key]); want != "" {
			r.ignoreTag(key, tags[key], want)
		}
	})
}

// ReadOptions gives the group what its tags say in place of flags: cluster-autoscaler's options, and Bellows' own
// settings. Decode may be nil.
func (r *Reader) ReadOptions(tags map[string]string, decode func(key string) string) {
	eachTemplateTag(tags, decode, func(key, kind, name string) {
		if kind == "autoscaling-options" && !readOption(&r.Group.Options, name, tags[key]) {
			r.ignoreTag(key, tags[key], "a known option's name, and a value that its flag would take")
		}
	})
	plain := map[string]string{}
	for key, value := range tags {
		if decode != nil {
			key = decode(key)
		}
		plain[key] = value
	}
	settings, warnings := ReadSettings(r.Group.ID, plain)
	r.Group.Settings, r.Warnings = settings, append(r.Warnings, warnings...)
}

// add reads one of cluster-autoscaler's node-template tags, whose kind is label, taint or resources. For one that is not
// valid, it returns what was wanted.
func (s *NodeTags) add(kind, name, value string) (want string) {
	value = strings.TrimSpace(value)
	taintValue, effect, _ := strings.Cut(value, ":")
	switch {
	case kind == "label" && !s.AddLabel(name, value):
		return "a valid label's name and value"
	case kind == "taint" && !s.AddTaint(name, taintValue, effect):
		return "the form VALUE:EFFECT, such as true:NoSchedule or :NoSchedule"
	case kind == "resources" && !s.addAmount(name, value):
		return "a quantity, such as 4 or 100Gi"
	}
	return ""
}

func isLabel(key, value string) bool {
	return len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) == 0
}

// AddLabel adds a label.
func (s *NodeTags) AddLabel(key, value string) bool {
	valid := isLabel(key, value)
	if valid {
		s.Labels[key] = value
	}
	return valid
}

// AddTaint takes the effect in any letter case, and with underscores between its words or without.
func (s *NodeTags) AddTaint(key, value, effect string) bool {
	for _, known := range []corev1.TaintEffect{
		corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute,
	} {
		if strings.EqualFold(strings.ReplaceAll(effect, "_", ""), string(known)) && isLabel(key, value) {
			taint := corev1.Taint{Key: key, Value: value, Effect: known}
			s.Taints = slices.DeleteFunc(s.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
			s.Taints = append(s.Taints, taint)
			return true
		}
	}
	return false
}

// AddTaintSpec takes the kubelet's form, KEY[=VALUE]:EFFECT.
func (s *NodeTags) AddTaintSpec(spec string) bool {
	pair, effect, _ := strings.Cut(spec, ":")
	key, value, _ := strings.Cut(pair, "=")
	return s.AddTaint(key, value, effect)
}

// plainQuantity has no exponent, a large one of which would take any time to parse.
var plainQuantity = regexp.MustCompile(`^\d{1,15}(\.\d{1,9})?(m|k|[MGT]|[KMGT]i)?$`)

// addAmount adds an amount of a resource.
func (s *NodeTags) addAmount(name, amount string) bool {
	valid := plainQuantity.MatchString(amount) && len(validation.IsQualifiedName(name)) == 0
	if valid {
		s.Amounts[name] = amount
	}
	return valid
}

// override returns resources with the Amounts in place of their own.
func (s *NodeTags) override(r cluster.Resources) cluster.Resources {
	given := corev1.ResourceList{}
	for name, amount := range s.Amounts {
		given[corev1.ResourceName(name)] = resource.MustParse(amount)
	}
	amounts := cluster.ResourcesOf(given)
	for name := range given {
		r = r.With(name, amounts.Get(name))
	}
	return r
}

// readOption reads one of cluster-autoscaler's autoscaling-options tags, by the last part of its key. It reports false
// for an unknown name or a bad value.
func readOption(o *cluster.GroupOptions, name, value string) bool {
	shares := map[string]**float64{
		"scaledownutilizationthreshold": &o.Threshold, "scaledowngpuutilizationthreshold": &o.GPUThreshold,
	}
	spans := map[string]**time.Duration{"scaledownunneededtime": &o.UnneededTime, "scaledownunreadytime": &o.UnreadyTime}
	name, value = strings.ToLower(name), strings.ToLower(strings.TrimSpace(value))
	share, shareErr := strconv.ParseFloat(value, 64)
	span, spanErr := text.ParseDuration(value)
	on, onErr := strconv.ParseBool(value)
	switch {
	case shares[name] != nil && shareErr == nil && share >= 0 && share <= 1:
		*shares[name] = &share
	case spans[name] != nil && spanErr == nil && span >= 0:
		*spans[name] = &span
	case name == "ignoredaemonsetsutilization" && onErr == nil:
		o.IgnoreDaemonSets = &on
	default:
		return false
	}
	return true
}

func (r *Reader) ignoreTag(key, value, want string) {
	r.Warn(Finding(ReasonSettingIgnored, "give it "+want, "%s has the tag %s=%.80q, which is ignored", r.Group.ID, key, value))
}
