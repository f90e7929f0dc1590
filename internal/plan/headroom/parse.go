package headroom

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/window"
)

const (
	mostFlags  = 50
	mostLength = 2000
	// mostAmount keeps the sum of all replicas' requests within an int64.
	mostAmount = 1 << 43
	form       = "want a share such as 15%, or a size such as replicas=4,cpu=2,memory=4Gi"
)

// plainQuantity leaves out exponents, some of which take the library very long.
var plainQuantity = regexp.MustCompile(`^[0-9]{0,18}\.?[0-9]{1,18}(m|[kMGT]|[KMGT]i)?$`)

// Append reads one --headroom, and adds it to the earlier ones. Without a name, it is called by its position.
func Append(earlier []plan.Headroom, written string) ([]plan.Headroom, error) {
	if len(written) > mostLength || len(earlier) == mostFlags {
		return nil, fmt.Errorf("want at most %d of them, of at most %d characters", mostFlags, mostLength)
	}
	r := reader{given: map[string]bool{}}
	for _, term := range terms(strings.TrimPrefix(written, "\ufeff")) {
		if err := r.read(term); err != nil {
			return nil, fmt.Errorf("in %q: %w", term, err)
		}
	}
	h := r.Headroom
	sized := r.given["replicas"] || len(r.requests) > 0
	switch {
	case r.given["%"] && (sized || len(h.Tolerates) > 0):
		return nil, errors.New("a share takes its sizes and tolerations from the running pods, so give it none")
	case r.given["%"]:
	case len(r.requests) == 0:
		return nil, errors.New(form)
	default:
		h.Requests = cluster.ResourcesOf(r.requests)
		h.Requests.Pods = 1
		if !r.given["replicas"] {
			h.Replicas = 1
		}
	}
	h.Name = cmp.Or(h.Name, strconv.Itoa(len(earlier)+1))
	if slices.ContainsFunc(earlier, func(other plan.Headroom) bool { return other.Name == h.Name }) {
		return nil, fmt.Errorf("another has the name %s", h.Name)
	}
	return append(earlier, h), nil
}

// terms splits at the commas, except for those in a selector's brackets and those between a window's days.
func terms(written string) (all []string) {
	for part := range strings.SplitSeq(written, ",") {
		if n := len(all); n > 0 && continues(all[n-1], part) {
			all[n-1] += "," + part
		} else if part = strings.TrimSpace(part); part != "" {
			all = append(all, part)
		}
	}
	return all
}

func continues(term, part string) bool {
	if keyOf(term) == "during" {
		return strings.TrimSpace(part) != "" && !strings.ContainsAny(part, "=%")
	}
	return strings.Count(term, "(") > strings.Count(term, ")")
}

// keyOf is a term's key: "%" for a share, and "" if it has none.
func keyOf(term string) string {
	key, _, found := strings.Cut(term, "=")
	switch key = strings.TrimSpace(key); {
	case !found && strings.HasSuffix(term, "%"):
		return "%"
	case !found:
		return ""
	case strings.Contains(key, "/"), strings.HasPrefix(key, corev1.ResourceHugePagesPrefix):
		return key
	}
	return strings.ToLower(key)
}

// reader is a Headroom as far as it has been read.
type reader struct {
	plan.Headroom

	given    map[string]bool
	requests corev1.ResourceList
}

func (r *reader) read(term string) (err error) {
	key := keyOf(term)
	_, value, _ := strings.Cut(term, "=")
	value = strings.TrimSpace(value)
	if r.given[key] && key != "selector" && key != "toleration" && key != "during" {
		return errors.New("it is given twice")
	}
	r.given[key] = true
	switch key {
	case "":
		return errors.New(form)
	case "%":
		r.Percent, err = strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(term, "%")), 64)
		if inRange := r.Percent >= 0 && r.Percent <= 100; err != nil || !inRange {
			return errors.New("want a share from 0% to 100%")
		}
	case "replicas":
		if r.Replicas, err = strconv.Atoi(value); err != nil || r.Replicas < 0 || r.Replicas > plan.MostPlaceholders {
			return fmt.Errorf("want a whole number from 0 to %d", plan.MostPlaceholders)
		}
	case "name":
		r.Name = value
		if len(validation.IsDNS1123Label(value)) > 0 {
			return errors.New("want lower-case letters, digits and dashes")
		}
	case "toleration":
		r.Tolerates = append(r.Tolerates, value)
		if len(validation.IsQualifiedName(value)) > 0 {
			return errors.New("want the key of a taint")
		}
	case "selector":
		return r.readSelector(value)
	case "during":
		windows, err := window.ParseList(value)
		r.During = append(r.During, windows...)
		return err
	default:
		return r.readAmount(corev1.ResourceName(key), value)
	}
	return nil
}

var operators = map[selection.Operator]corev1.NodeSelectorOperator{
	selection.Equals: corev1.NodeSelectorOpIn, selection.DoubleEquals: corev1.NodeSelectorOpIn,
	selection.In: corev1.NodeSelectorOpIn, selection.NotIn: corev1.NodeSelectorOpNotIn,
	selection.NotEquals: corev1.NodeSelectorOpNotIn, selection.Exists: corev1.NodeSelectorOpExists,
	selection.DoesNotExist: corev1.NodeSelectorOpDoesNotExist, selection.GreaterThan: corev1.NodeSelectorOpGt,
	selection.LessThan: corev1.NodeSelectorOpLt,
}

func (r *reader) readSelector(value string) error {
	requirements, err := labels.ParseToRequirements(value)
	if err != nil || len(requirements) == 0 {
		return errors.New("want a selector of node labels, such as selector=pool=web or selector=zone in (a,b)")
	}
	for _, q := range requirements {
		r.Selector = append(r.Selector,
			corev1.NodeSelectorRequirement{Key: q.Key(), Operator: operators[q.Operator()], Values: q.ValuesUnsorted()})
	}
	return nil
}

func (r *reader) readAmount(name corev1.ResourceName, value string) error {
	bytes := name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage ||
		strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
	extended := cluster.IsExtended(name) && len(validation.IsQualifiedName(string(name))) == 0
	q, err := resource.Quantity{}, errors.ErrUnsupported
	if plainQuantity.MatchString(value) {
		q, err = resource.ParseQuantity(value)
	}
	switch size := q.AsApproximateFloat64(); {
	case !bytes && !extended && name != corev1.ResourceCPU, extended && err != nil && r.given["selector"]:
		return errors.New("want replicas, cpu, memory, ephemeral-storage, a resource such as nvidia.com/gpu, " +
			"selector, toleration, during or name; each label needs a selector= of its own")
	case err != nil || size <= 0:
		return errors.New("want an amount above zero, such as 2, 500m or 4Gi")
	case size > mostAmount, !bytes && size > 1e6:
		return errors.New("no node is so large")
	case bytes && size < 1e6:
		return errors.New("that is a few bytes; give a unit, as in 512Mi or 4Gi")
	case extended && q.MilliValue()%1000 != 0:
		return errors.New("want a whole number")
	}
	if r.requests == nil {
		r.requests = corev1.ResourceList{}
	}
	r.requests[name] = q
	return nil
}
