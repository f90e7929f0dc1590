package dump

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/runtime"
)

// This file is for recordings, which hold single objects after their snapshot.

var recordingType = objectType{ownAPI, "Recording"}

// Allowed returns as much of an object as a snapshot may hold, as JSON.
func Allowed(o runtime.Object) ([]byte, error) {
	var kept bytes.Buffer
	w := Writer{out: jsontext.NewEncoder(&kept, syntax...)}
	w.put(o)
	return bytes.TrimSpace(kept.Bytes()), w.err
}

// Decode reads what Allowed wrote, within the limits of any other object.
func Decode(text []byte) (runtime.Object, error) {
	var named struct{ Kind string }
	if err := weighJSON(text); err != nil {
		return nil, err
	} else if err := json.Unmarshal(text, &named, decoding); err != nil {
		return nil, explain(err)
	}
	b, known := builtins[strings.ToLower(named.Kind)]
	if !known {
		return nil, fmt.Errorf("%q is not a kind that Bellows reads", clip(named.Kind))
	}
	o := reflect.New(b.goType).Interface().(apiObject)
	if err := json.Unmarshal(text, o, decoding); err != nil {
		return nil, explain(err)
	} else if o.GetName() == "" {
		return nil, errNoName
	}
	return o, nil
}
