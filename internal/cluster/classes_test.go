package cluster

import (
	"reflect"
	"testing"
)

// Held counts the entries that the Store keeps for pods and nodes.
func (s *Store) Held() int {
	return len(s.pods) + len(s.classes.entries) + len(s.classes.daemons) + len(s.nodes.entries) + len(s.attachments) + len(s.localSlices)
}

// variations calls visit after each way of setting one value, however deep within Bellows' own types.
func variations(v reflect.Value, path string, visit func(path string)) {
	defer v.SetZero()
	switch v.Kind() {
	case reflect.Struct:
		if v.Type().PkgPath() == reflect.TypeFor[Class]().PkgPath() {
			for i := range v.NumField() {
				variations(v.Field(i), path+"."+v.Type().Field(i).Name, visit)
			}
			return
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		if v.Elem().Kind() == reflect.Bool {
			variations(v.Elem(), path+" set", visit)
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.Zero(v.Type().Key()), reflect.Zero(v.Type().Elem()))
	case reflect.String:
		v.SetString("x")
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
	visit(path)
}

func TestEveryFieldOfAClassSetsItApart(t *testing.T) {
	var c Class
	var w digester
	seen := map[digest]string{w.digest(&c): "the empty class"}
	variations(reflect.ValueOf(&c).Elem(), "Class", func(path string) {
		if path == "Class.Hash" || path == "Class.Traits" {
			return
		}
		d := w.digest(&c)
		if other, ok := seen[d]; ok {
			t.Errorf("%s has the same digest as %s", path, other)
		}
		seen[d] = path
	})
}
