// Package document reads the YAML and JSON files that people write by hand, and says on which line a fault lies.
package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bellows-autoscaler/bellows/internal/text"
)

// The limits of a file.
const (
	MaxBytes  = 1 << 20
	maxValues = 500_000
	maxDepth  = 100
	maxItems  = 5_000
)

// Read returns the documents of a file that are not empty.
func Read(r io.Reader) ([]*yaml.Node, error) {
	content, err := io.ReadAll(io.LimitReader(text.Reader(r), MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(content) > MaxBytes {
		return nil, fmt.Errorf("is larger than the limit of %d MiB", MaxBytes>>20)
	}
	var roots []*yaml.Node
	for documents := yaml.NewDecoder(bytes.NewReader(content)); ; {
		var doc yaml.Node
		switch err := documents.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return roots, nil
		case err != nil:
			return nil, errors.New("not valid YAML or JSON: " + text.PlainYAMLFault(strings.TrimPrefix(err.Error(), "yaml: ")))
		case len(doc.Content) > 0 && doc.Content[0].ShortTag() != "!!null":
			roots = append(roots, doc.Content[0])
		}
	}
}

// fault is what is wrong with the field at a path such as groups[0].cpu.
type fault struct{ path, cause string }

func (f *fault) Error() string {
	if f.path == "" {
		return f.cause
	}
	return f.path + ": " + f.cause
}

// Faultf returns an error about the field at a path.
func Faultf(path, format string, args ...any) error {
	return &fault{strings.TrimPrefix(path, "."), fmt.Sprintf(format, args...)}
}

// Locate returns an error as one line that starts with the file and the line of the field at fault.
func (d *Decoder) Locate(file string, err error) error {
	var path string
	if f, ok := errors.AsType[*fault](err); ok {
		path = f.path
	}
	return fmt.Errorf("%s:%d: %s", text.Escape(file), d.line(path), text.Escape(err.Error()))
}
