package sim

import (
	"bytes"
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Version is the scenario format that Parse reads.
const Version = 1

// The limits of a scenario, which docs/scenarios.md states.
const (
	maxBytes    = 1 << 20
	maxValues   = 500_000
	maxDepth    = 100
	maxItems    = 5_000
	maxDuration = 31 * day
	maxNodes    = 5_000
	maxPods     = 150_000
	maxRepeats  = 10_000
)

//go:embed day.yaml
var dayYAML []byte

// Day returns the built-in scenario.
func Day() (*Scenario, error) { return Parse("day.yaml", bytes.NewReader(dayYAML)) }

// Parse reads and checks a scenario in YAML or JSON. An error is one line that names the file, the line and the cause.
func Parse(file string, r io.Reader) (*Scenario, error) {
	root, err := document(r)
	if err != nil {
		return nil, fmt.Errorf("%s: %s", text.Escape(file), text.Escape(err.Error()))
	}
	d := &decoder{lines: map[string]int{"": root.Line}}
	s := &Scenario{Name: strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))}
	if err := d.scenario(root, s); err != nil {
		line := root.Line
		if f, ok := errors.AsType[*fault](err); ok {
			line = d.line(f.path)
		}
		return nil, fmt.Errorf("%s:%d: %s", text.Escape(file), line, text.Escape(err.Error()))
	}
	return s, nil
}

// document returns the one document in the input that is not empty.
func document(r io.Reader) (*yaml.Node, error) {
	content, err := io.ReadAll(io.LimitReader(text.Reader(r), maxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(content) > maxBytes {
		return nil, fmt.Errorf("is larger than the limit of %d MiB", maxBytes>>20)
	}
	var root *yaml.Node
	for documents := yaml.NewDecoder(bytes.NewReader(content)); ; {
		var doc yaml.Node
		switch err := documents.Decode(&doc); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("is empty: a scenario needs a version and groups")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, errors.New("not valid YAML or JSON: " + strings.TrimPrefix(err.Error(), "yaml: "))
		case len(doc.Content) == 0 || doc.Content[0].ShortTag() == "!!null":
		case root != nil:
			return nil, fmt.Errorf("line %d: a second document, where a scenario is one; manifests go under objects", doc.Content[0].Line)
		default:
			root = doc.Content[0]
		}
	}
}

func (d *decoder) scenario(root *yaml.Node, s *Scenario) error {
	// The version comes first, since a later one explains any field that is unknown.
	err := d.pairs(root, "", func(key, value *yaml.Node, path string) error {
		if key.Value != "version" {
			return nil
		}
		return d.into(value, reflect.ValueOf(&s.Version).Elem(), path)
	})
	switch {
	case err != nil:
		return err
	case s.Version == 0:
		return faultf("", "not a scenario: it lacks \"version: %d\"", Version)
	case s.Version != Version:
		return faultf("version", "this release reads version %d, not %d", Version, s.Version)
	}
	s.setDefaults()
	if err := d.into(root, reflect.ValueOf(s).Elem(), ""); err != nil {
		return err
	}
	if err := s.check(); err != nil {
		return err
	}
	return d.redefinitions(s)
}

// redefinitions lays each event's Set over its group as the earlier events have left it.
func (d *decoder) redefinitions(s *Scenario) error {
	groups := map[string]Group{}
	for _, g := range s.Groups {
		groups[g.Name] = g
	}
	var order []int
	for i, e := range s.Events {
		if e.Group != "" {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(s.Events[a].At, s.Events[b].At) })
	for _, i := range order {
		e, path := &s.Events[i], fmt.Sprintf(".events[%d].set", i)
		g := groups[e.Group]
		if err := d.into(&e.Set, reflect.ValueOf(&g).Elem(), path); err != nil {
			return err
		}
		var c checker
		c.require(g.Name == e.Group, path+".name", "cannot be changed")
		c.require(g.Size == groups[e.Group].Size, path+".size", "cannot be changed: it is the size at the start")
		if c.group(&g, path); c.err != nil {
			return c.err
		}
		groups[e.Group], e.Becomes = g, &g
	}
	return nil
}
