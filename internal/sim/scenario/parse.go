package scenario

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

	"github.com/bellows-autoscaler/bellows/internal/document"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Version is the scenario format that Parse reads.
const Version = 1

// The limits of a scenario, which docs/reference/scenarios.md states.
const (
	maxDuration = 31 * day
	MaxNodes    = 5_000
	maxPods     = 150_000
	maxRepeats  = 10_000
	// maxHappenings bounds all events together, since each that happens may leave a note in the result.
	maxHappenings = 100_000
)

//go:embed day.yaml
var dayYAML []byte

// Day returns the built-in scenario.
func Day() (*Scenario, error) { return Parse("day.yaml", bytes.NewReader(dayYAML)) }

// Parse reads and checks a scenario in YAML or JSON. An error is one line that names the file, the line and the cause.
func Parse(file string, r io.Reader) (*Scenario, error) {
	roots, err := document.Read(r)
	switch {
	case err != nil:
	case len(roots) == 0:
		err = errors.New("is empty: a scenario needs a version and groups")
	case len(roots) > 1:
		err = fmt.Errorf("line %d: a second document, where a scenario is one; manifests go under objects", roots[1].Line)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %s", text.Escape(file), text.Escape(err.Error()))
	}
	d := decoder{document.NewDecoder(roots[0])}
	d.Duration = ParseDuration
	s := &Scenario{Name: strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))}
	if err := d.scenario(roots[0], s); err != nil {
		return nil, d.Locate(file, err)
	}
	return s, nil
}

type decoder struct{ *document.Decoder }

func (d decoder) scenario(root *yaml.Node, s *Scenario) error {
	// The version comes first, since a later one explains any field that is unknown.
	err := d.Pairs(root, "", func(key, value *yaml.Node, path string) error {
		if key.Value != "version" {
			return nil
		}
		return d.Into(value, reflect.ValueOf(&s.Version).Elem(), path)
	})
	switch {
	case err != nil:
		return err
	case s.Version == 0:
		return document.Faultf("", "not a scenario: it lacks \"version: %d\"", Version)
	case s.Version != Version:
		return document.Faultf("version", "this release reads version %d, not %d", Version, s.Version)
	}
	s.SetDefaults()
	if err := d.Into(root, reflect.ValueOf(s).Elem(), ""); err != nil {
		return err
	}
	if err := s.check(); err != nil {
		return err
	}
	if err := s.checkHappenings(); err != nil {
		return err
	}
	return d.redefinitions(s)
}

func (s *Scenario) checkHappenings() error {
	total := 0
	for i, e := range s.Events {
		total++
		if e.Every > 0 {
			total += int((s.Duration - e.At) / e.Every)
		}
		if total > maxHappenings {
			return document.Faultf(fmt.Sprintf("events[%d]", i),
				"the events up to this one happen %d times, and the limit is %d", total, maxHappenings)
		}
	}
	return nil
}

// redefinitions lays each event's Set over its group as the earlier events have left it.
func (d decoder) redefinitions(s *Scenario) error {
	groups := map[string]Group{}
	for _, g := range s.Groups {
		groups[g.Name] = g
	}
	var order []int
	for i, e := range s.Events {
		if !e.Set.IsZero() {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(s.Events[a].At, s.Events[b].At) })
	for _, i := range order {
		e, path := &s.Events[i], fmt.Sprintf(".events[%d].set", i)
		g := groups[e.Group]
		if err := d.Into(&e.Set, reflect.ValueOf(&g).Elem(), path); err != nil {
			return err
		}
		var c checker
		c.require(g.Name == e.Group, path+".name", "cannot be changed")
		c.require(g.Size == groups[e.Group].Size, path+".size", "cannot be changed: it is the size at the start")
		c.group(&g, path)
		if c.err != nil {
			return c.err
		}
		groups[e.Group], e.Becomes = g, &g
	}
	return nil
}
