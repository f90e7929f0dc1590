package dump

import (
	"bytes"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/sets"
)

// An object within maxObject can still take gigabytes once it is parsed: the three bytes "{}," may be a whole container,
// and an alias may stand for a megabyte. These checks come first, and cost an ordinary object next to nothing.

func weighJSON(value jsontext.Value) error {
	if len(value) <= maxTokens {
		return nil
	}
	d := jsontext.NewDecoder(bytes.NewBuffer(value), syntax...)
	for range maxTokens + 1 {
		if _, err := d.ReadToken(); err != nil {
			return nil //nolint:nilerr // it has ended, and any fault is for the decoder to name
		}
	}
	return errManyValues
}

var yamlName = regexp.MustCompile(`^[-\w]+`)

func weighYAML(piece []byte) error {
	if len(piece) > maxYAMLMarks {
		marks := 0
		for _, mark := range []string{"\n", ",", "[", "{", "- ", "? "} {
			marks += bytes.Count(piece, []byte(mark))
		}
		if marks > maxYAMLMarks {
			return errManyValues
		}
	}
	var root yaml.Node
	if anchors := namesAfter('&', piece); len(anchors) == 0 || len(anchors.Intersection(namesAfter('*', piece))) == 0 ||
		yaml.Unmarshal(piece, &root) != nil {
		return nil //nolint:nilerr // the parser proper names the fault
	}
	if writtenOut(&root, map[*yaml.Node]int{}) > maxObject {
		return errAliases
	}
	return nil
}

func namesAfter(sign byte, piece []byte) sets.Set[string] {
	names := sets.New[string]()
	for i := bytes.IndexByte(piece, sign); i >= 0; i = bytes.IndexByte(piece, sign) {
		piece = piece[i+1:]
		if yamlName.Match(piece) {
			names.Insert(string(yamlName.Find(piece)))
		}
	}
	return names
}

// writtenOut is about the size of a node with its aliases written out, or just over maxObject if that is less.
func writtenOut(n *yaml.Node, anchored map[*yaml.Node]int) int {
	if n.Kind == yaml.AliasNode {
		return anchored[n.Alias]
	}
	size := 1 + len(n.Value)
	for _, child := range n.Content {
		size = min(size+writtenOut(child, anchored), maxObject+1)
	}
	if n.Anchor != "" {
		anchored[n] = size
	}
	return size
}
