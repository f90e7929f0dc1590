package dump

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var (
	nodeType = objectType{"v1", "Node"}
	podType  = objectType{"v1", "Pod"}
	// snapshotzType is given to what is left of a /snapshotz once its nodes and pods are taken out.
	snapshotzType = objectType{ownAPI, "Snapshotz"}
	templateType  = objectType{ownAPI, "SnapshotzTemplate"}
)

const ownAPI = "bellows.io/v1"

// snapshotzMember reads a member that only cluster-autoscaler's /snapshotz has, and leaves any other unread.
func (s *jsonStream) snapshotzMember(d *document, name string) (known bool, err error) {
	var each func(jsontext.Value) error
	key := jsontext.Value(`""`) // of the member of a map that is being read
	switch name {
	case "NodeList":
		each = func(value jsontext.Value) error { return d.loadedNode(value, s.line(value)) }
	case "UnscheduledPodsCanBeScheduled":
		each = func(value jsontext.Value) error { return d.take(object{podType, value, s.line(value)}) }
	case "TemplateNodes":
		each = func(value jsontext.Value) error {
			return d.take(object{templateType, fmt.Appendf(nil, `{"Group":%s,"Template":%s}`, key, value), s.line(value)})
		}
	default:
		return false, nil
	}
	d.objectType = snapshotzType
	open, err := s.ReadToken()
	if err != nil {
		return true, s.fault(err)
	} else if open.Kind() != '[' && open.Kind() != '{' {
		return true, nil
	}
	for s.PeekKind() != ']' && s.PeekKind() != '}' {
		value, err := s.ReadValue()
		if err != nil {
			return true, s.fault(err)
		}
		if value.Kind() == '"' {
			key = value.Clone()
		} else if value.Kind() == '{' {
			if err := each(value); err != nil {
				return true, err
			}
		}
		s.reset()
	}
	return true, s.close()
}

func (d *document) loadedNode(value jsontext.Value, line int) error {
	var pair struct {
		Node jsontext.Value
		Pods []jsontext.Value
	}
	if err := json.Unmarshal(value, &pair, decoding); err != nil {
		return fmt.Errorf("line %d: NodeList: %w", line, explain(err))
	}
	t := nodeType
	for _, o := range append([]jsontext.Value{pair.Node}, pair.Pods...) {
		if o.Kind() == '{' {
			if err := d.take(object{t, o, line}); err != nil {
				return err
			}
		}
		t = podType
	}
	return nil
}

func (r *reader) takeSnapshotz(value jsontext.Value) error {
	var rest struct {
		StartTimestamp, EndTimestamp time.Time
		Error                        string
	}
	if err := json.Unmarshal(value, &rest, decoding); err != nil {
		return err
	}
	if rest.Error != "" {
		r.warn("the autoscaler could not complete its /snapshotz: " + clip(rest.Error))
	}
	r.noteTime(rest.StartTimestamp.Truncate(time.Second), rest.EndTimestamp.Truncate(time.Second))
	r.noteLayout(snapshotz, "")
	return nil
}
