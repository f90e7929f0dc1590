package document

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
)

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

func (d *Decoder) scalar(n *yaml.Node, v reflect.Value, path string) error {
	if n.Kind != yaml.ScalarNode {
		return Faultf(path, "want a single value, not %s", describe(n))
	}
	if want := d.setScalar(n.Value, v); want != nil {
		return Faultf(path, "want %v, not %s", want, describe(n))
	}
	return nil
}

// setScalar's error says what would have been right.
func (d *Decoder) setScalar(s string, v reflect.Value) (err error) {
	switch target := v.Addr().Interface().(type) {
	case *time.Duration:
		*target, err = d.Duration(s)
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
		i, ok := whole(s)
		if !ok || v.OverflowInt(i) {
			return errors.New("a whole number")
		}
		v.SetInt(i)
	case v.CanUint():
		i, ok := whole(s)
		if !ok || i < 0 || v.OverflowUint(uint64(i)) {
			return errors.New("a whole number, 0 or more")
		}
		v.SetUint(uint64(i))
	case v.CanFloat():
		f, err := strconv.ParseFloat(s, 64)
		if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
			return errors.New("a number such as 0.25")
		}
		v.SetFloat(f)
	default:
		return errors.New("a field that Bellows can read")
	}
	return nil
}

// whole also reads 2.592e+06, which is how Helm writes a large number.
func whole(s string) (int64, bool) {
	if i, err := strconv.ParseInt(s, 10, 64); err == nil {
		return i, true
	}
	f, err := strconv.ParseFloat(s, 64)
	return int64(f), err == nil && f == math.Trunc(f) && math.Abs(f) < 1<<53
}

func parseDuration(s string) (time.Duration, error) {
	d, err := time.ParseDuration(s)
	if err != nil || d < 0 {
		return 0, errors.New("a duration with its unit, such as 30s, 10m or 1h30m")
	}
	return d, nil
}

var quantityPattern = regexp.MustCompile(`^[0-9.]{1,20}([A-Za-z]{0,2}|[eE][+-]?\d{1,2})$`)

func parseQuantity(s string) (resource.Quantity, error) {
	if quantityPattern.MatchString(s) {
		if q, err := resource.ParseQuantity(s); err == nil && q.CmpInt64(1<<50) <= 0 {
			return q, nil
		}
	}
	return resource.Quantity{}, errors.New("an amount such as 500m, 4 or 16Gi, up to 1Pi")
}
