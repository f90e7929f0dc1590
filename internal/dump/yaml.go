package dump

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/internal/text"
)

// pieceSize is how much of a list is parsed at a time. Parsed YAML takes some fifty times its size, so a long list is
// cut between its items. An alias cannot reach across such a cut; kubectl writes none.
const pieceSize = 1 << 20

// yamlSplitter cuts YAML into pieces that parse alone, by its lines and their indentation.
type yamlSplitter struct {
	d     *document
	piece []byte
	first int   // the line that piece starts on
	items []int // the lines that its items start on

	hasKind, hasVersion bool // the document has these keys, so another begins the next document
	hasItems, inItems   bool
	last                int // the latest line that holds anything
	indent              int // of the dashes before the items; -1 until the first
}

// splitYAML feeds documents to d. The meter lies under in, and line counts the lines that came before.
func splitYAML(in io.Reader, m *meter, line int, d *document) error {
	s := &yamlSplitter{d: d}
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, 4*maxObject) // the meter refuses first
	lines.Split(scanLines)
	for lines.Scan() && lines.Err() == nil {
		line++
		m.mark = m.total
		// Files that were joined keep their byte order marks.
		if err := s.add(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")), line); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("line %d: %w", line+1, err)
	}
	return s.end()
}

// scanLines ends a line where YAML does: at CR, LF or both.
func scanLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	advance, line, err = bufio.ScanLines(data, atEOF)
	if advance == 0 {
		line = data[:max(0, len(data)-1)]
	}
	if i := bytes.IndexByte(line, '\r'); i >= 0 {
		return i + 1, line[:i], nil
	} else if advance == 0 {
		return 0, nil, nil
	}
	return advance, line, err
}

var (
	separator = regexp.MustCompile(`^(---|\.\.\.)([ \t]+|$)|^%.*`)
	topKey    = regexp.MustCompile(`^["']?(kind|apiVersion|items)["']?[ \t]*:([ \t]|$)`)
	errorLine = regexp.MustCompile(`line (\d+): `)
)

func (s *yamlSplitter) add(line []byte, number int) (err error) {
	content := bytes.TrimLeft(line, " ")
	indent := len(line) - len(content)
	switch {
	case len(bytes.TrimSpace(content)) == 0 || content[0] == '#':
		if len(s.piece) == 0 {
			return nil
		}
	case s.inItems && content[0] == '-' && (len(content) == 1 || content[1] == ' ') &&
		(s.indent < 0 || s.indent == indent):
		err = s.startItem(indent, number)
	case indent == 0:
		if line, err = s.topLevel(line); len(line) == 0 {
			return err
		}
	}
	if len(s.piece) == 0 {
		s.first = number
	}
	if len(content) > 0 {
		s.last = number
	}
	s.piece = append(append(s.piece, line...), '\n')
	if err == nil && len(s.piece) > maxObject {
		return fmt.Errorf("line %d: %w", s.first, errLargeObject)
	}
	return err
}

func (s *yamlSplitter) startItem(indent, number int) error {
	s.indent = indent
	if len(s.piece) > pieceSize && len(s.items) > 0 {
		if err := s.flush(); err != nil {
			return err
		}
		s.piece = append(s.piece, "items:\n"...)
		s.first = number - 1
	}
	s.items = append(s.items, number)
	return nil
}

// topLevel ends the document if the line begins another, and returns what the line holds besides a separator.
func (s *yamlSplitter) topLevel(line []byte) (rest []byte, err error) {
	s.inItems = false
	if mark := separator.Find(line); mark != nil {
		return line[len(mark):], s.end()
	}
	key := topKey.FindSubmatch(line)
	if key == nil {
		return line, nil
	}
	name := string(key[1])
	if name == "kind" && s.hasKind || name == "apiVersion" && s.hasVersion {
		err = s.end()
	}
	s.hasKind = s.hasKind || name == "kind"
	s.hasVersion = s.hasVersion || name == "apiVersion"
	s.inItems, s.indent = name == "items", -1
	s.hasItems = s.hasItems || s.inItems
	return line, err
}

func (s *yamlSplitter) end() error {
	// YAML has no closing bracket, but kubectl writes a list's apiVersion before its items and its kind after them.
	const cause = "the list has no kind after its items, so it seems to be cut short"
	cutShort := s.hasVersion && s.hasItems && !s.hasKind
	s.hasKind, s.hasVersion, s.hasItems = false, false, false
	err := s.flush()
	if err == nil {
		err = s.d.end()
	}
	if cutShort && err != nil {
		return fmt.Errorf("%w; %s", err, cause)
	}
	if cutShort {
		s.d.warn(fmt.Sprintf("line %d: %s, and objects may be missing; save it again", s.last, cause))
	}
	return err
}

// flush parses the piece into the document.
func (s *yamlSplitter) flush() error {
	piece, items := s.piece, s.items
	s.piece, s.items = s.piece[:0], nil
	if len(piece) == 0 {
		return nil
	}
	if err := weighYAML(piece); err != nil {
		return fmt.Errorf("line %d: %w", s.first, err)
	}
	convert := yaml.YAMLToJSONStrict
	if bytes.Contains(piece, []byte("<<:")) {
		convert = yaml.YAMLToJSON // the strict one takes a key that overrides a merge for a repeated key
	}
	converted, err := convert(piece)
	if err != nil {
		return s.fault(err)
	}
	stream := &jsonStream{
		Decoder: jsontext.NewDecoder(bytes.NewBuffer(converted), syntax...), first: s.first, lines: items,
	}
	switch stream.PeekKind() {
	case '{', '[':
		return stream.document(s.d)
	case 'n':
		return nil
	}
	return fmt.Errorf("line %d: expected a Kubernetes object in YAML or JSON, but found plain text", s.first)
}

// fault turns the parser's first complaint, whose line counts from the piece, into one about the file.
func (s *yamlSplitter) fault(err error) error {
	message, line := strings.TrimPrefix(err.Error(), "yaml: "), s.first
	if at := errorLine.FindStringSubmatchIndex(message); at != nil {
		offset, _ := strconv.Atoi(message[at[2]:at[3]])
		message = message[at[1]:]
		line = s.first + max(0, offset-1)
	}
	message, _, _ = strings.Cut(message, "\n")
	return fmt.Errorf("line %d: not valid YAML: %s", line, clip(text.PlainYAMLFault(message)))
}
