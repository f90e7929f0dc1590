package dump

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
)

// meter counts the lines of a stream and holds it to the limits of size.
type meter struct {
	r           io.Reader
	total, mark int64 // bytes read in all, and when the last object ended
	lines       int
	// fruit rises with each object and log that is found. It had the value seen when barren bytes had been read.
	fruit  *int
	seen   int
	barren int64
}

func (m *meter) Read(p []byte) (n int, err error) {
	if *m.fruit != m.seen {
		m.seen, m.barren = *m.fruit, m.total
	}
	switch {
	case m.total > maxFile:
		return 0, errLargeFile
	case m.total-m.mark > maxObject:
		return 0, errLargeObject
	case m.total-m.barren > maxFiller:
		return 0, errFiller
	}
	// The line scanner starts again after each read, so small reads would make a long line quadratic.
	for n < len(p) && err == nil {
		var read int
		read, err = m.r.Read(p[n:])
		n += read
	}
	m.total += int64(n)
	m.lines += bytes.Count(p[:n], newline)
	return n, err
}

var newline = []byte{'\n'}

// startsJSON tells JSON from YAML, whose flow style also opens with a bracket but seldom quotes its keys.
var startsJSON = regexp.MustCompile(`^\s*(\[\s*)?(\{\s*["}]|\])`)

// split feeds a stream's documents to d. JSON values may follow one another, and YAML may follow them.
func split(buffered *bufio.Reader, d *document) error {
	m := &meter{r: buffered, fruit: d.fruit}
	if head, _ := buffered.Peek(4096); !startsJSON.Match(head) {
		return splitYAML(m, m, 0, d)
	}
	s := &jsonStream{Decoder: jsontext.NewDecoder(m, syntax...), meter: m}
	for s.PeekKind() == '{' || s.PeekKind() == '[' {
		if err := s.document(d); err != nil {
			return err
		}
		if err := d.end(); err != nil {
			return err
		}
	}
	rest := s.UnreadBuffer()
	return splitYAML(io.MultiReader(bytes.NewReader(rest), m), m, m.lines-bytes.Count(rest, newline), d)
}

// syntax is as lenient as the API server.
var syntax = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// jsonStream walks the top of a JSON document and leaves the objects in it whole.
type jsonStream struct {
	*jsontext.Decoder
	meter *meter // nil for JSON that was made from YAML
	// lines, for JSON made from YAML, are where its items began. first is where the YAML itself did.
	lines []int
	first int
}

// line returns the line on which a value that has just been read begins.
func (s *jsonStream) line(value []byte) int {
	if s.meter == nil {
		return s.first
	}
	return 1 + s.meter.lines - bytes.Count(s.UnreadBuffer(), newline) - bytes.Count(value, newline)
}

// fault gives a syntax error its line.
func (s *jsonStream) fault(err error) error {
	line := s.line(nil)
	if syntactic, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if read, unread := syntactic.ByteOffset-s.InputOffset(), s.UnreadBuffer(); read > 0 &&
			read <= int64(len(unread)) {
			line += bytes.Count(unread[:read], newline)
		}
		err = syntactic.Err
	}
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("the JSON is cut short")
	case errors.Is(err, errLargeObject):
		err = errLargeObject
	case errors.Is(err, errFiller):
		err = errFiller
	}
	return fmt.Errorf("line %d: %w", line, err)
}

// document reads one object or array into d.
func (s *jsonStream) document(d *document) error {
	if s.PeekKind() == '[' {
		return s.items(d)
	}
	if _, err := s.ReadToken(); err != nil {
		return s.fault(err)
	}
	if d.line == 0 {
		d.line = s.line(nil)
	}
	for s.PeekKind() != '}' {
		token, err := s.ReadToken()
		if err != nil {
			return s.fault(err)
		}
		name := token.String()
		if isItems(name) && s.PeekKind() == '[' {
			if err := s.items(d); err != nil {
				return err
			}
			continue
		}
		if known, err := s.snapshotzMember(d, name); err != nil {
			return err
		} else if known {
			continue
		}
		value, err := s.ReadValue()
		if err != nil {
			return s.fault(err)
		}
		d.member(name, value)
	}
	return s.close()
}

func (s *jsonStream) items(d *document) error {
	if _, err := s.ReadToken(); err != nil {
		return s.fault(err)
	}
	d.list = true
	for i := 0; s.PeekKind() != ']'; i++ {
		value, err := s.ReadValue()
		if err != nil {
			return s.fault(err)
		}
		line := s.line(value)
		if i < len(s.lines) {
			line = s.lines[i]
		}
		if err := d.item(value, line); err != nil {
			return err
		}
		s.reset()
	}
	return s.close()
}

func (s *jsonStream) close() error {
	if _, err := s.ReadToken(); err != nil {
		return s.fault(err)
	}
	s.reset()
	return nil
}

// reset starts the allowance for the next object.
func (s *jsonStream) reset() {
	if s.meter != nil {
		s.meter.mark = s.meter.total
	}
}
