package dump

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"sigs.k8s.io/yaml"
)

// blockConverter turns YAML in the block style that kubectl writes into JSON, line by line and without building a tree,
// which is many times faster than the YAML library. It is sure of little: nesting by indentation, and scalars on one
// line whose type is beyond doubt. The library gets each other value, with the lines that belong to it:
//
//	name: web           "name":"web"
//	ratio: 1e3          the library is asked what this line means
//	message: too long   and these two
//	  for one line
//
// If the library refuses them, or the nesting is not plain, the converter gives up. So it never words an error, and
// what it does return is what the library would, but for the order of keys.
type blockConverter struct {
	in, out []byte
	keys    [][]byte // of the maps that are open
	depth   int

	// The current line. What is left of it is rest, which starts at the column indent and ends at end.
	rest        []byte
	indent, end int
}

const (
	// endOfInput is the indent after the last line, which closes everything.
	endOfInput    = -1
	deepestBlock  = 100
	longestKey    = 1000 // YAML allows 1024
	longestNumber = 18   // digits, which always fit an int64
)

// convert returns the JSON of a map or list whose every line ends in \n. It is good until the next call.
func (c *blockConverter) convert(piece []byte) (converted []byte, ok bool) {
	for _, hidden := range []string{"\r", "\u0085", "\u2028", "\u2029", "\ufeff"} { // these move a line's start
		if bytes.Contains(piece, []byte(hidden)) {
			return nil, false
		}
	}
	*c = blockConverter{in: piece, out: c.out[:0], keys: c.keys[:0], end: -1}
	c.advance()
	if c.indent == endOfInput || !c.collection() || c.indent != endOfInput {
		return nil, false
	}
	return c.out, true
}

func (c *blockConverter) advance() {
	start := c.end + 1
	length := bytes.IndexByte(c.in[start:], '\n')
	if length < 0 {
		c.rest, c.indent = nil, endOfInput
		return
	}
	c.end = start + length
	c.rest, c.indent = c.in[start:c.end], 0
	c.skip(0)
}

// skip passes over n bytes of the line, and the spaces after them.
func (c *blockConverter) skip(n int) {
	for n < len(c.rest) && c.rest[n] == ' ' {
		n++
	}
	c.rest = c.rest[n:]
	c.indent += n
}

func (c *blockConverter) atDash() bool {
	return len(c.rest) > 0 && c.rest[0] == '-' && (len(c.rest) == 1 || c.rest[1] == ' ')
}

// atFiller reports whether the line is blank or a comment, and so ends nothing whatever its indent.
func (c *blockConverter) atFiller() bool {
	return c.indent != endOfInput && (len(c.rest) == 0 || c.rest[0] == '#')
}

func (c *blockConverter) collection() bool {
	c.depth++
	defer func() { c.depth-- }()
	switch {
	case c.depth > deepestBlock:
		return false
	case c.atDash():
		return c.list()
	}
	return c.mapping()
}

func (c *blockConverter) list() bool {
	opener := byte('[')
	for column := c.indent; c.indent == column && c.atDash(); opener = ',' {
		c.out = append(c.out, opener)
		start := c.end - len(c.rest)
		c.skip(len("-"))
		nested := c.atDash() || keyLength(c.rest) > 0
		if nested && !c.collection() || !nested && !c.scalar(start, column) {
			return false
		}
	}
	c.out = append(c.out, ']')
	return true
}

func (c *blockConverter) mapping() bool {
	opener, first := byte('{'), len(c.keys)
	for column := c.indent; c.indent == column; opener = ',' {
		length := keyLength(c.rest)
		if length == 0 {
			return false
		}
		key, _ := stringOf(c.rest[:length])
		c.keys = append(c.keys, key)
		c.out = append(c.out, opener)
		c.out = append(appendQuoted(c.out, key), ':')
		start := c.end - len(c.rest)
		c.skip(length + len(":"))
		if !c.value(start, column) {
			return false
		}
	}
	c.out = append(c.out, '}')
	keys := c.keys[first:]
	c.keys = c.keys[:first]
	slices.SortFunc(keys, bytes.Compare)
	return len(slices.CompactFunc(keys, bytes.Equal)) == len(keys)
}

// value converts what follows a key, which is at the offset start and in a column.
func (c *blockConverter) value(start, column int) bool {
	if len(c.rest) > 0 {
		return c.scalar(start, column)
	}
	c.advance()
	switch {
	case c.atFiller():
		return false
	case c.indent > column, c.indent == column && c.atDash():
		return c.collection()
	}
	c.out = append(c.out, "null"...)
	return true
}

// scalar converts the rest of an entry, whose key or dash is at the offset start and in a column.
func (c *blockConverter) scalar(start, column int) bool {
	written, end := c.rest, c.end
	oneLine := true
	for c.advance(); c.indent > column || c.atFiller(); c.advance() {
		oneLine, end = false, c.end
	}
	if oneLine && isLiteral(written) {
		c.out = append(c.out, written...)
		return true
	}
	if text, ok := stringOf(written); oneLine && ok {
		c.out = appendQuoted(c.out, text)
		return true
	}
	return c.askLibrary(append(bytes.Repeat([]byte{' '}, column), c.in[start:end+1]...))
}

// askLibrary appends the value of a map or list that has one entry.
func (c *blockConverter) askLibrary(entry []byte) bool {
	converted, err := yaml.YAMLToJSONStrict(entry)
	if err != nil {
		return false
	}
	d := jsontext.NewDecoder(bytes.NewBuffer(converted), syntax...)
	if open, _ := d.ReadToken(); open.Kind() == '{' {
		_ = d.SkipValue() // the key; a fault shows in the next read
	}
	value, err := d.ReadValue()
	c.out = append(c.out, value...)
	return err == nil
}

// keyLength returns the length of the key that a line starts with, or 0 unless that is surely a string.
func keyLength(line []byte) int {
	for i, b := range line[:min(len(line), longestKey)] {
		if b != ':' || i+1 < len(line) && line[i+1] != ' ' {
			continue
		}
		if _, ok := stringOf(line[:i]); ok {
			return i
		}
		break
	}
	return 0
}

// isLiteral reports whether a scalar is the same in JSON.
func isLiteral(written []byte) bool {
	switch string(written) {
	case "true", "false", "null", "{}", "[]", "0":
		return true
	}
	if len(written) == 0 || len(written) > longestNumber || written[0] == '0' {
		return false
	}
	return !slices.ContainsFunc(written, func(b byte) bool { return !isDigit(b) })
}

// stringOf returns the text of a scalar that is surely a string, in printable ASCII and with no escape.
func stringOf(written []byte) (text []byte, ok bool) {
	if len(written) == 0 {
		return nil, false
	}
	first, last := written[0], len(written)-1
	quoted := first == '"' || first == '\''
	for i, b := range written {
		switch {
		case b < ' ' || b > '~':
			return nil, false
		case quoted:
			if b == '\\' || (b == first) != (i == 0 || i == last) {
				return nil, false
			}
		case b == ':' && (i == last || written[i+1] == ' '), b == ' ' && (i == last || written[i+1] == '#'):
			return nil, false
		}
	}
	if quoted {
		return written[1:max(1, last)], last > 0
	}
	return written, isWord(written)
}

// isWord reports whether a scalar without quotes is surely no number, boolean, null or piece of syntax.
func isWord(written []byte) bool {
	switch string(written) {
	case "y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE", "null", "Null", "NULL",
		"n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE":
		return false
	case ".": // a key in managedFields
		return true
	}
	switch first := written[0]; {
	case first == '-': // a flag
		return len(written) > 2 && written[1] == '-' && isLetter(written[2])
	case !isDigit(first):
		return isLetter(first) || first == '/'
	case bytes.Count(written, []byte(".")) > 1, bytes.Count(written, []byte("-")) > 1: // an address, a UID
		return true
	default: // 250m, but not 1e3 or 0x1f
		return first != '0' && slices.ContainsFunc(written, func(b byte) bool { return isLetter(b) && b|' ' != 'e' })
	}
}

func isDigit(b byte) bool  { return '0' <= b && b <= '9' }
func isLetter(b byte) bool { return 'a' <= b|' ' && b|' ' <= 'z' }

func appendQuoted(out, text []byte) []byte {
	out, _ = jsontext.AppendQuote(out, text) // it fails only for invalid UTF-8
	return out
}
