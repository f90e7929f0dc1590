package document

import (
	"encoding"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Decoder fills Go values from YAML nodes by their json tags, so that Kubernetes' own types are held to the same rules
// as the rest. Unlike yaml.Unmarshal it remembers each field's line, and it never rounds 2.5 replicas to 2.
// It replaces maps, slices and pointers whole, so decoding over a copy leaves the original alone. An item of a list
// that has a method SetDefaults gets it called first.
type Decoder struct {
	// Nulls has a field with no value read as one that was left out. Otherwise only a map or a list may have none.
	Nulls bool
	// Unknown, if set, is told of each unknown field, which is then passed over. Otherwise one is an error.
	Unknown func(error)
	// Duration reads a time.Duration. Its error says what would have been right.
	Duration func(string) (time.Duration, error)

	lines  map[string]int // by path
	values int            // counts each use of an alias again
	depth  int
}

// Decodable is a type that reads itself.
type Decodable interface {
	Decode(d *Decoder, n *yaml.Node, path string) error
}

// NewDecoder returns a Decoder for one document.
func NewDecoder(root *yaml.Node) *Decoder {
	return &Decoder{lines: map[string]int{"": root.Line}, Duration: parseDuration}
}

// Has reports whether a field was given, among those read so far.
func (d *Decoder) Has(path string) bool {
	_, ok := d.lines[path]
	return ok
}

// line returns the line of a path or, if that field was left out, of the nearest one around it.
func (d *Decoder) line(path string) int {
	for path = "." + path; path != ""; path = path[:strings.LastIndexAny(path, ".[")] {
		if line, ok := d.lines[path]; ok {
			return line
		}
	}
	return d.lines[""]
}

// enter counts a value against the limits and follows its alias. The caller lowers depth when done.
func (d *Decoder) enter(n *yaml.Node, path string) (*yaml.Node, error) {
	d.depth++
	if d.values++; d.values > maxValues || d.depth > maxDepth {
		return nil, Faultf(path, "the limit is %d values, nested %d deep, with aliases written out", maxValues, maxDepth)
	}
	if n.Kind == yaml.AliasNode {
		return n.Alias, nil
	}
	return n, nil
}

// Into fills v, which must be addressable, from the node at a path. The root's path is empty.
func (d *Decoder) Into(n *yaml.Node, v reflect.Value, path string) error {
	n, err := d.enter(n, path)
	defer func() { d.depth-- }()
	if err != nil {
		return err
	}
	if n.ShortTag() == "!!null" {
		if k := v.Kind(); d.Nulls || k == reflect.Map || k == reflect.Slice || strings.HasSuffix(path, ".creationTimestamp") {
			v.SetZero()
			return nil
		}
		return Faultf(path, "has no value")
	}
	switch target := v.Addr().Interface().(type) {
	case *yaml.Node:
		*target = *n
		return nil
	case Decodable:
		return target.Decode(d, n, path)
	case *resource.Quantity, *intstr.IntOrString, encoding.TextUnmarshaler:
		return d.scalar(n, v, path)
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return d.Into(n, v.Elem(), path)
	case reflect.Struct:
		return d.fields(n, v, path)
	case reflect.Map:
		return d.entries(n, v, path)
	case reflect.Slice:
		return d.items(n, v, path)
	default:
		return d.scalar(n, v, path)
	}
}

// Pairs visits a mapping's keys and values, those merged in with "<<" first.
func (d *Decoder) Pairs(n *yaml.Node, path string, visit func(key, value *yaml.Node, path string) error) error {
	n, err := d.enter(n, path)
	defer func() { d.depth-- }()
	if err != nil {
		return err
	}
	if n.Kind != yaml.MappingNode {
		return Faultf(path, "want fields written as name: value, not %s", describe(n))
	}
	for pair := range slices.Chunk(n.Content, 2) {
		if pair[0].ShortTag() == "!!merge" {
			if err := d.Pairs(pair[1], path, visit); err != nil {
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
			return Faultf(at, "is given twice")
		}
		seen[key.Value] = true
		if err := visit(key, pair[1], at); err != nil {
			return err
		}
	}
	return nil
}

func (d *Decoder) fields(n *yaml.Node, v reflect.Value, path string) error {
	known := map[string][]int{}
	for _, f := range reflect.VisibleFields(v.Type()) {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		// A struct embedded under a name of its own, as ObjectMeta is, does not lend out its fields.
		lent := len(f.Index) == 1 || strings.Split(v.Type().Field(f.Index[0]).Tag.Get("json"), ",")[0] == ""
		if name != "" && name != "-" && lent {
			known[name] = f.Index
		}
	}
	return d.Pairs(n, path, func(key, value *yaml.Node, path string) error {
		index, ok := known[key.Value]
		if !ok {
			unknown := Faultf(path, "unknown field; %s", Suggest(key.Value, slices.Sorted(maps.Keys(known))))
			if d.Unknown == nil {
				return unknown
			}
			d.Unknown(unknown)
			return nil
		}
		return d.Into(value, v.FieldByIndex(index), path)
	})
}

// Suggest names the choice that was probably meant, or else all of them.
func Suggest(wrong string, choices []string) string {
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

func (d *Decoder) entries(n *yaml.Node, v reflect.Value, path string) error {
	v.Set(reflect.MakeMap(v.Type()))
	return d.Pairs(n, path, func(key, value *yaml.Node, path string) error {
		k, e := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		if err := d.Into(key, k, path); err != nil {
			return err
		}
		if v.MapIndex(k).IsValid() {
			return Faultf(path, "is given twice")
		}
		err := d.Into(value, e, path)
		v.SetMapIndex(k, e)
		return err
	})
}

func (d *Decoder) items(n *yaml.Node, v reflect.Value, path string) error {
	if n.Kind != yaml.SequenceNode {
		return Faultf(path, "want a list, not %s", describe(n))
	}
	if len(n.Content) > maxItems {
		return Faultf(path, "has %d items, and the limit is %d", len(n.Content), maxItems)
	}
	v.Set(reflect.MakeSlice(v.Type(), len(n.Content), len(n.Content)))
	for i, item := range n.Content {
		at := fmt.Sprintf("%s[%d]", path, i)
		d.lines[at] = item.Line
		if e, ok := v.Index(i).Addr().Interface().(interface{ SetDefaults() }); ok {
			e.SetDefaults()
		}
		if err := d.Into(item, v.Index(i), at); err != nil {
			return err
		}
	}
	return nil
}
