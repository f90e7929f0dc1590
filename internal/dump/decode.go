package dump

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// decoding passes over the bulky fields that the model never reads.
var decoding = json.JoinOptions(json.JoinOptions(syntax...), json.MatchCaseInsensitiveNames(true),
	json.WithUnmarshalers(json.JoinUnmarshalers(
		skip[[]metav1.ManagedFieldsEntry](), skip[[]corev1.EnvVar](), skip[corev1.Probe](),
		skip[corev1.ProjectedVolumeSource](),
		skip[[]corev1.VolumeMountStatus](), json.UnmarshalFunc(parseQuantity), json.UnmarshalFunc(parseTime),
	)))

func skip[T any]() *json.Unmarshalers {
	return json.UnmarshalFromFunc(func(d *jsontext.Decoder, _ *T) error { return d.SkipValue() })
}

// parseTime is the API type's own rule, without its detour through encoding/json.
func parseTime(value []byte, t *metav1.Time) error {
	if t.Time.UnmarshalJSON(value) == nil {
		return nil
	}
	var ok bool
	t.Time, ok = looseTime(strings.Trim(string(value), `"`))
	if !ok {
		return fmt.Errorf("%s is not a time such as 2026-03-01T12:00:00Z", clip(string(value)))
	}
	return nil
}

// looseTime reads a time as scripts save it again: with a space for the T, or an offset without its colon.
func looseTime(written string) (time.Time, bool) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700"} {
		if t, err := time.Parse(layout, strings.Replace(written, " ", "T", 1)); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

var hugeExponent = regexp.MustCompile(`[eE][-+]?0*[1-9]\d{3}`)

// parseQuantity refuses the numbers whose exact value the library would take hours to work out.
func parseQuantity(value []byte, q *resource.Quantity) error {
	const longest = 100
	if len(value) > longest || bytes.ContainsAny(value, "eE") && hugeExponent.Match(value) ||
		q.UnmarshalJSON(value) != nil {
		return fmt.Errorf("%s is not a quantity such as 500m, 2 or 4Gi", clip(string(value)))
	}
	return nil
}

// describe names an object that could not be decoded.
func describe(o object) string {
	var named struct {
		Metadata struct{ Name, Namespace jsontext.Value }
	}
	_ = json.Unmarshal(o.json, &named, decoding) // as much as can be had
	if name := named.Metadata.Name; len(name) == 0 || name.Kind() == 'n' {
		return clip(o.kind)
	}
	key := strings.Trim(string(named.Metadata.Namespace), `"`) + "/" + strings.Trim(string(named.Metadata.Name), `"`)
	return clip(strings.TrimSpace(o.kind + " " + strings.Trim(key, "/")))
}

// explain words a decoder's error in terms of the file, without Go's types.
func explain(err error) error {
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	field := clip(strings.Join(slices.Collect(semantic.JSONPointer.Tokens()), "."))
	if errors.Is(semantic.Err, strconv.ErrSyntax) {
		return fmt.Errorf("%s: expected a whole number, but found %s", field, clip(string(semantic.JSONValue)))
	} else if semantic.Err != nil {
		return fmt.Errorf("%s: %s", field, clip(semantic.Err.Error()))
	}
	found := map[jsontext.Kind]string{'"': "text", '0': "a number", '{': "a map", '[': "a list", 't': "true",
		'f': "false"}[semantic.JSONKind]
	want := "a number"
	switch semantic.GoType.Kind() {
	case reflect.String:
		want = "text in quotes"
	case reflect.Bool:
		want = "true or false"
	case reflect.Slice:
		want = "a list"
	case reflect.Struct, reflect.Map:
		want = "a map"
	default:
	}
	return fmt.Errorf("%s: expected %s, but found %s", field, want, found)
}

// clip keeps text from a file short enough for a message.
func clip(s string) string {
	const most = 200
	if len(s) <= most {
		return s
	}
	return strings.ToValidUTF8(s[:most], "") + "..."
}
