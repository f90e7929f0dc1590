// Package policyfile reads the descheduler's policies, v1alpha2 and v1alpha1, alone or inside a ConfigMap manifest.
package policyfile

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/document"
	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

const (
	kind     = "DeschedulerPolicy"
	v1alpha1 = "descheduler/v1alpha1"
	v1alpha2 = "descheduler/v1alpha2"

	maxProfiles = 100
	maxWarnings = 50
)

// Parse reads and checks a policy. The error, and each warning about a setting that has no effect, is one line that
// names the file, the line and the field.
func Parse(file string, r io.Reader) (_ *policy.Policy, warnings []string, _ error) {
	found, err := find(file, r, true)
	switch {
	case err != nil:
		return nil, nil, err
	case len(found) == 0:
		return nil, nil, fmt.Errorf("%s: holds no policy: want \"kind: %s\", or a ConfigMap that has one",
			text.Escape(file), kind)
	case len(found) > 1:
		return nil, nil, found[1].Locate(found[1].file,
			errors.New("a second policy, where one is wanted; give it several profiles"))
	}
	l := found[0]
	l.Unknown = func(err error) { l.warning(fmt.Errorf("%w (it is ignored)", err)) }
	var p *policy.Policy
	switch l.version {
	case v1alpha2:
		p = l.v1alpha2()
	case v1alpha1:
		p = l.v1alpha1()
	default:
		l.fail(".apiVersion", "want %s or %s, not %.60q", v1alpha2, v1alpha1, l.version)
	}
	if l.err != nil {
		return nil, nil, l.Locate(l.file, l.err)
	}
	if len(p.Profiles) == 0 {
		l.warn("", "no strategy is enabled, so nothing is moved")
	}
	return p, l.warnings, nil
}

// manifest is as much of any object as it takes to find a policy.
type manifest struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Data       yaml.Node `json:"data"`
	Items      yaml.Node `json:"items"`
}

// find returns a loader for each policy in a file. Objects of other kinds are passed over.
func find(file string, r io.Reader, outer bool) ([]*loader, error) {
	roots, err := document.Read(r)
	if err != nil {
		return nil, fmt.Errorf("%s: %s", text.Escape(file), text.Escape(err.Error()))
	}
	var found []*loader
	for i, documents := 0, len(roots); i < len(roots); i++ {
		l := &loader{Decoder: document.NewDecoder(roots[i]), file: file, root: roots[i]}
		l.Nulls = true
		l.Unknown = func(error) {}
		var m manifest
		var data map[string]yaml.Node
		l.decode(l.root, &m, "")
		switch {
		case m.Kind == kind:
			l.version = m.APIVersion
			found = append(found, l)
		case m.Kind == "" || strings.HasPrefix(m.APIVersion, "descheduler/"):
			l.fail(".kind", "want %s, not %.60q", kind, m.Kind)
		case outer && m.Kind == "ConfigMap":
			l.decode(&m.Data, &data, ".data")
		case outer && i < documents && strings.HasSuffix(m.Kind, "List"):
			roots = append(roots, m.Items.Content...)
		}
		if l.err != nil {
			return nil, l.Locate(file, l.err)
		}
		for _, key := range slices.Sorted(maps.Keys(data)) {
			inner, err := findInValue(file, key, data[key])
			if err != nil {
				return nil, err
			}
			found = append(found, inner...)
		}
		if len(found) > 1 {
			break
		}
	}
	return found, nil
}

// findInValue looks into one key of a ConfigMap. Only a block written with | has lines that are the file's own.
func findInValue(file, key string, value yaml.Node) ([]*loader, error) {
	switch {
	case !strings.Contains(value.Value, kind):
		return nil, nil
	case value.Style&yaml.LiteralStyle != 0:
		return find(file, strings.NewReader(strings.Repeat("\n", value.Line)+value.Value), false)
	}
	return find(fmt.Sprintf("%s (key %s)", file, key), strings.NewReader(value.Value), false)
}

// loader reads one policy. It keeps the first fault, so that the checks read as a list.
type loader struct {
	*document.Decoder

	file, version string
	root          *yaml.Node
	err           error
	warnings      []string
}

// decode fills what target points to. A node that was left out leaves it alone.
func (l *loader) decode(n *yaml.Node, target any, path string) {
	if l.err == nil && !n.IsZero() {
		l.err = l.Into(n, reflect.ValueOf(target).Elem(), path)
	}
}

func (l *loader) fail(path, format string, args ...any) {
	if l.err == nil {
		l.err = document.Faultf(path, format, args...)
	}
}

func (l *loader) require(ok bool, path, format string, args ...any) {
	if !ok {
		l.fail(path, format, args...)
	}
}

func (l *loader) warn(path, format string, args ...any) {
	l.warning(document.Faultf(path, format, args...))
}

func (l *loader) warning(err error) {
	if len(l.warnings) < maxWarnings {
		l.warnings = append(l.warnings, l.Locate(l.file, err).Error())
	}
}

func (l *loader) oneOf(path, value string, choices ...string) {
	if !slices.Contains(choices, value) {
		l.fail(path, "%.60q is not known; %s", value, document.Suggest(value, choices))
	}
}

func (l *loader) among(path string, values []string, choices ...string) {
	for i, value := range values {
		l.oneOf(item(path, i), value, choices...)
	}
}

func item(path string, i int) string { return fmt.Sprintf("%s[%d]", path, i) }

// selector returns nil for one that matches everything.
func (l *loader) selector(path string, given *metav1.LabelSelector) labels.Selector {
	if given == nil {
		return nil
	}
	s, err := metav1.LabelSelectorAsSelector(given)
	l.require(err == nil, path, "%v", err)
	if err != nil || s.Empty() {
		return nil
	}
	return s
}

func (l *loader) selectorText(path, given string) labels.Selector {
	s, err := labels.Parse(given)
	l.require(err == nil, path, "want a selector such as pool=batch: %v", err)
	if err != nil || s.Empty() {
		return nil
	}
	return s
}
