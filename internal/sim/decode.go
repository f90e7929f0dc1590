package sim

import (
	"encoding"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// fault is what is wrong with the field at a path such as groups[0].cpu.
type fault struct{ path, cause string }

func (f *fault) Error() string {
	if f.path == "" {
		return f.cause
	}
	return f.path + ": " + f.cause
}

func faultf(path, format string, args ...any) error {
	return &fault{strings.TrimPrefix(path, "."), fmt.Sprintf(format, args...)}
}

// decoder fills Go values from YAML nodes by their json tags, so that a raw pod spec is held to the same rules as
// the rest. Unlike yaml.Unmarshal it remembers each field's line, and it never rounds 2.5 replicas to 2.
// It replaces maps, slices and pointers whole, so decoding over a copy leaves the original alone.
type decoder struct {
	lines  map[string]int // by path
	values int            // counts each use of an alias again
	depth  int
}

// line returns the line of a path or, if that field was left out, of the nearest one around it.
func (d *decoder) line(path string) int {
	for path = "." + path; path != ""; path = path[:strings.LastIndexAny(path, ".[")] {
		if line, ok := d.lines[path]; ok {
			return line
		}
	}
	return d.lines[""]
}

// enter counts a value against the limits and follows its alias. The caller lowers depth when done.
func (d *decoder) enter(n *yaml.Node, path string) (*yaml.Node, error) {
	d.depth++
	if d.values++; d.values > maxValues || d.depth > maxDepth {
		return nil, faultf(path, "the limit is %d values, nested %d deep, with aliases written out", maxValues, maxDepth)
	}
	if n.Kind == yaml.AliasNode {
		return n.Alias, nil
	}
	return n, nil
}

func (d *decoder) into(n *yaml.Node, v reflect.Value, path string) error {
	n, err := d.enter(n, path)
	defer func() { d.depth-- }()
	if err != nil {
		return err
	}
	if n.ShortTag() == "!!null" {
		if k := v.Kind(); k == reflect.Map || k == reflect.Slice || strings.HasSuffix(path, ".creationTimestamp") {
			v.SetZero()
			return nil
		}
		return faultf(path, "has no value")
	}
	switch target := v.Addr().Interface().(type) {
	case *yaml.Node:
		*target = *n
		return nil
	case *Object:
		return d.object(n, target, path)
	case *resource.Quantity, *intstr.IntOrString, encoding.TextUnmarshaler:
		return scalar(n, v, path)
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return d.into(n, v.Elem(), path)
	case reflect.Struct:
		return d.fields(n, v, path)
	case reflect.Map:
		return d.entries(n, v, path)
	case reflect.Slice:
		return d.items(n, v, path)
	default:
		return scalar(n, v, path)
	}
}

// pairs visits a mapping's keys and values, those merged in with "<<" first.
func (d *decoder) pairs(n *yaml.Node, path string, visit func(key, value *yaml.Node, path string) error) error {
	n, err := d.enter(n, path)
	defer func() { d.depth-- }()
	if err != nil {
		return err
	}
	if n.Kind != yaml.MappingNode {
		return faultf(path, "want fields written as name: value, not %s", describe(n))
	}
	for pair := range slices.Chunk(n.Content, 2) {
		if pair[0].ShortTag() == "!!merge" {
			if err := d.pairs(pair[1], path, visit); err != nil {
				return err
			}
		}
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, at := pair[0], path+"."+pair[0].Value
		if key.ShortTag() == "!!merge" {
			continue
		}
		d.lines[at] = key.Line
		if seen[key.Value] {
			return faultf(at, "is given twice")
		}
		seen[key.Value] = true
		if err := visit(key, pair[1], at); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) fields(n *yaml.Node, v reflect.Value, path string) error {
	known := map[string][]int{}
	for _, f := range reflect.VisibleFields(v.Type()) {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		// A struct embedded under a name of its own, as ObjectMeta is, does not lend out its fields.
		lent := len(f.Index) == 1 || strings.Split(v.Type().Field(f.Index[0]).Tag.Get("json"), ",")[0] == ""
		if name != "" && name != "-" && lent {
			known[name] = f.Index
		}
	}
	return d.pairs(n, path, func(key, value *yaml.Node, path string) error {
		index, ok := known[key.Value]
		if !ok {
			return faultf(path, "unknown field; %s", suggest(key.Value, slices.Sorted(maps.Keys(known))))
		}
		return d.into(value, v.FieldByIndex(index), path)
	})
}

// suggest names the choice that was probably meant, or else all of them.
func suggest(wrong string, choices []string) string {
	wrong = strings.ToLower(wrong)
	letters := func(s string) string { return string(slices.Sorted(slices.Values([]rune(s)))) }
	for _, c := range choices {
		lower := strings.ToLower(c)
		if letters(lower) == letters(wrong) || lower+"s" == wrong || lower == wrong+"s" {
			return "did you mean " + c + "?"
		}
	}
	if len(choices) == 0 {
		return "there are none"
	}
	if most := 30; len(choices) > most {
		choices = append(choices[:most:most], "...")
	}
	return "use one of " + strings.Join(choices, ", ")
}

func (d *decoder) entries(n *yaml.Node, v reflect.Value, path string) error {
	v.Set(reflect.MakeMap(v.Type()))
	return d.pairs(n, path, func(key, value *yaml.Node, path string) error {
		k, e := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		if err := d.into(key, k, path); err != nil {
			return err
		}
		if v.MapIndex(k).IsValid() {
			return faultf(path, "is given twice")
		}
		err := d.into(value, e, path)
		v.SetMapIndex(k, e)
		return err
	})
}

func (d *decoder) items(n *yaml.Node, v reflect.Value, path string) error {
	if n.Kind != yaml.SequenceNode {
		return faultf(path, "want a list, not %s", describe(n))
	}
	if len(n.Content) > maxItems {
		return faultf(path, "has %d items, and the limit is %d", len(n.Content), maxItems)
	}
	v.Set(reflect.MakeSlice(v.Type(), len(n.Content), len(n.Content)))
	for i, item := range n.Content {
		at := fmt.Sprintf("%s[%d]", path, i)
		d.lines[at] = item.Line
		if e, ok := v.Index(i).Addr().Interface().(interface{ setDefaults() }); ok {
			e.setDefaults()
		}
		if err := d.into(item, v.Index(i), at); err != nil {
			return err
		}
	}
	return nil
}

func describe(n *yaml.Node) string {
	switch n.Kind {
	case yaml.SequenceNode:
		return "a list"
	case yaml.MappingNode:
		return "a set of fields"
	default:
		return fmt.Sprintf("%.60q", n.Value)
	}
}

func scalar(n *yaml.Node, v reflect.Value, path string) error {
	if n.Kind != yaml.ScalarNode {
		return faultf(path, "want a single value, not %s", describe(n))
	}
	if want := setScalar(n.Value, v); want != nil {
		return faultf(path, "want %v, not %s", want, describe(n))
	}
	return nil
}

// setScalar's error says what would have been right.
func setScalar(s string, v reflect.Value) (err error) {
	switch target := v.Addr().Interface().(type) {
	case *time.Duration:
		*target, err = parseDuration(s)
		return err
	case *resource.Quantity:
		*target, err = parseQuantity(s)
		return err
	case *intstr.IntOrString:
		*target = intstr.Parse(s)
		return nil
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(s))
	}
	switch {
	case v.Kind() == reflect.String:
		v.SetString(s)
	case v.Kind() == reflect.Bool:
		var b bool
		if s == "" || yaml.Unmarshal([]byte(s), &b) != nil {
			return errors.New("true or false")
		}
		v.SetBool(b)
	case v.CanInt():
		i, err := strconv.ParseInt(s, 10, v.Type().Bits())
		if err != nil {
			return errors.New("a whole number")
		}
		v.SetInt(i)
	case v.CanFloat():
		f, err := strconv.ParseFloat(s, 64)
		if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
			return errors.New("a number such as 0.25")
		}
		v.SetFloat(f)
	default:
		return errors.New("a field that the simulator can read")
	}
	return nil
}

var (
	daysPattern     = regexp.MustCompile(`^(\d{1,4})d ?(.*)$`)
	clockPattern    = regexp.MustCompile(`^(\d{1,3}):([0-5]\d)(?::([0-5]\d))?$`)
	quantityPattern = regexp.MustCompile(`^[0-9.]{1,20}([A-Za-z]{0,2}|[eE][+-]?\d{1,2})$`)
)

// parseDuration reads 90s, 1h30m, 09:30, 2d, 2d 09:30 and never.
func parseDuration(s string) (time.Duration, error) {
	if s == "never" {
		return Never, nil
	}
	days := 0
	if m := daysPattern.FindStringSubmatch(s); m != nil {
		days, _ = strconv.Atoi(m[1])
		if s = m[2]; s == "" {
			s = "0"
		}
	}
	d, err := time.ParseDuration(clockPattern.ReplaceAllString(s, "${1}h${2}m0${3}s"))
	if err != nil || d < 0 || d > Never {
		return 0, errors.New("a time such as 90s, 1h30m, 09:30 or 2d")
	}
	return time.Duration(days)*day + d, nil
}

func parseQuantity(s string) (resource.Quantity, error) {
	if quantityPattern.MatchString(s) {
		if q, err := resource.ParseQuantity(s); err == nil && q.CmpInt64(1<<50) <= 0 {
			return q, nil
		}
	}
	return resource.Quantity{}, errors.New("an amount such as 500m, 4 or 16Gi, up to 1Pi")
}
