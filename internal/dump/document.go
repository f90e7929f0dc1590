package dump

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/util/sets"
)

// objectType is an object's apiVersion and kind, either of which may be missing.
type objectType struct{ apiVersion, kind string }

// set takes one member of an object.
func (t *objectType) set(name string, value jsontext.Value) {
	switch {
	case strings.EqualFold(name, "kind"):
		_ = json.Unmarshal(value, &t.kind) // what is not a string is as good as missing
	case strings.EqualFold(name, "apiVersion"):
		_ = json.Unmarshal(value, &t.apiVersion)
	}
}

// element returns the type of the items of a list. Its kind is empty for a List, whose items have their own.
func (t objectType) element() (element objectType, isList bool) {
	const suffix = "List"
	cut := len(t.kind) - len(suffix)
	if cut < 0 || !strings.EqualFold(t.kind[cut:], suffix) {
		return objectType{}, false
	}
	return objectType{t.apiVersion, t.kind[:cut]}, true
}

func isItems(name string) bool { return strings.EqualFold(name, "items") }

// object is one object that has yet to be decoded. Its JSON is good only until the stream moves on.
type object struct {
	objectType
	json jsontext.Value
	line int
}

// sink takes what the documents of one stream hold.
type sink struct {
	take    func(object) error
	listed  func(objectType) // is told of each typed list, even an empty one
	warn    func(string)
	sniffer *sniffer
	fruit   *int // counts objects, for the meter
	// unfinished holds the kinds of list whose latest page says that there is another.
	unfinished sets.Set[string]
}

// document gathers one top-level value, which shows only at its end whether it was a list and of what: kubectl
// writes "items" before "kind".
type document struct {
	*sink
	depth int // of lists within lists

	objectType
	line        int
	list        bool
	members     []byte   // all but the items, as JSON that lacks its closing brace
	untyped     []object // items that wait for the list's kind
	untypedSize int
}

func (d *document) member(name string, value jsontext.Value) {
	d.set(name, value)
	if len(d.members) == 0 {
		d.members = append(d.members, '{')
	} else {
		d.members = append(d.members, ',')
	}
	d.members, _ = jsontext.AppendQuote(d.members, name) // invalid UTF-8 is replaced
	d.members = append(append(d.members, ':'), value...)
}

func (d *document) item(value jsontext.Value, line int) error {
	if value.Kind() == 'n' {
		return nil
	}
	*d.fruit++
	o := object{d.sniffer.typeOf(value), value, line}
	if _, isList := o.element(); isList && d.depth < maxListDepth {
		return d.nested(o)
	}
	if element, _ := d.element(); o.kind == "" {
		o.objectType = element
	}
	if o.kind != "" || d.kind != "" && d.apiVersion != "" {
		return d.take(o)
	}
	o.json = value.Clone()
	_ = o.json.Compact(syntax...) // it has been read once already
	o.json = o.json.Clone()
	d.untypedSize += len(o.json)
	if d.untypedSize > maxUntyped || len(d.untyped) > maxObjects {
		return fmt.Errorf("line %d: over %d MiB or %d items have no kind; put the list's kind before its items", line,
			maxUntyped>>20, maxObjects)
	}
	d.untyped = append(d.untyped, o)
	return nil
}

// maxListDepth allows for outputs that were joined into an array, as by jq --slurp.
const maxListDepth = 2

func (d *document) nested(list object) error {
	inner := &document{sink: d.sink, depth: d.depth + 1}
	s := &jsonStream{Decoder: jsontext.NewDecoder(bytes.NewReader(list.json), syntax...), first: list.line}
	if err := s.document(inner); err != nil {
		return err
	}
	return inner.end()
}

// end hands over what is left, and makes d ready for the next document.
func (d *document) end() error {
	ended := *d
	*d = document{sink: d.sink, members: d.members[:0]}
	element, isList := ended.element()
	if !isList && !ended.list && len(ended.members) > 0 {
		return d.take(object{ended.objectType, append(ended.members, '}'), ended.line})
	}
	d.listed(element)
	if ended.continues() {
		d.unfinished.Insert(ended.kind)
	} else {
		d.unfinished.Delete(ended.kind)
	}
	for i, o := range ended.untyped {
		o.objectType = objectType{cmp.Or(o.apiVersion, element.apiVersion), element.kind}
		ended.untyped[i] = object{}
		if err := d.take(o); err != nil {
			return err
		}
	}
	return nil
}

// continues reports whether a list is one page of several, as the API server answers a request with a limit.
func (d *document) continues() bool {
	var list struct{ Metadata struct{ Continue string } }
	_ = json.Unmarshal(append(d.members, '}'), &list, decoding) // a list that does not say is whole
	return list.Metadata.Continue != ""
}

// sniffer finds an object's type, reading no further than it must.
type sniffer struct {
	decoder jsontext.Decoder
	buffer  bytes.Buffer
}

func (s *sniffer) typeOf(value jsontext.Value) (t objectType) {
	s.buffer = *bytes.NewBuffer(value)
	s.decoder.Reset(&s.buffer, syntax...)
	if open, _ := s.decoder.ReadToken(); open.Kind() != '{' {
		return t
	}
	for (t.kind == "" || t.apiVersion == "") && s.decoder.PeekKind() == '"' {
		token, _ := s.decoder.ReadToken()
		name := token.String()
		member, _ := s.decoder.ReadValue()
		t.set(name, member)
	}
	return t
}
