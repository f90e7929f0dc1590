package recording

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bellows-autoscaler/bellows/internal/text"
)

var (
	errNoSnapshot = errors.New("the recording is cut short within its opening snapshot, so nothing can be replayed")
	errLargeValue = fmt.Errorf("it is larger than the limit of %d MiB", maxValue>>20)
)

// unpacked returns the text of a file that may be gzipped.
func unpacked(in *bufio.Reader) (io.Reader, error) {
	if magic, _ := in.Peek(2); string(magic) != "\x1f\x8b" {
		return text.Reader(in), nil
	}
	zip, err := gzip.NewReader(in)
	if err != nil {
		return nil, err
	}
	return text.Reader(zip), nil
}

// Starts reports whether the input starts as a recording of any version does. It takes nothing from it.
func Starts(in *bufio.Reader) bool {
	packed, _ := in.Peek(1024)
	plain, err := unpacked(bufio.NewReader(bytes.NewReader(packed)))
	if err != nil {
		return false
	}
	first, _ := io.ReadAll(io.LimitReader(plain, 200))
	first = bytes.ToLower(first)
	return bytes.Contains(first, []byte(`"recording"`)) && bytes.Contains(first, []byte(`"apiversion"`))
}

// Reader reads a recording: first all of Snapshot, and then each entry.
type Reader struct {
	// Cut is set once Next has found that the recording stops without its end, as that of a killed recorder does.
	Cut bool

	limit   io.LimitedReader
	in      *jsontext.Decoder
	line    int
	entries int
	last    int64
	ended   bool

	rest      []byte // of the snapshot's line in hand
	snapshot  error  // what ended it; io.EOF if all is well
	lineStore []byte
}

// NewReader checks the head of a recording.
func NewReader(in io.Reader) (*Reader, error) {
	plain, err := unpacked(bufio.NewReader(in))
	if err != nil {
		return nil, fmt.Errorf("not a recording: %w", err)
	}
	r := &Reader{limit: io.LimitedReader{R: plain}}
	r.in = jsontext.NewDecoder(&r.limit, jsontext.AllowInvalidUTF8(true))
	var h head
	value, err := r.value()
	if err == nil {
		err = json.Unmarshal(value, &h)
	}
	switch {
	case cutShort(err):
		return nil, errNoSnapshot
	case err != nil || h.APIVersion != ownHead.APIVersion || h.Kind != ownHead.Kind:
		return nil, errors.New("not a recording: line 1 is not the head that bellows record writes")
	case h.Version != Version:
		return nil, fmt.Errorf("it is a recording of version %d, and this release reads version %d", h.Version, Version)
	}
	return r, nil
}

func cutShort(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }

// value reads the next line. It is good until the next call.
func (r *Reader) value() (jsontext.Value, error) {
	r.line++
	r.limit.N = maxValue
	value, err := r.in.ReadValue()
	if err != nil && r.limit.N == 0 {
		err = errLargeValue
	}
	return value, err
}

// Faultf words a fault in the line that was last read.
func (r *Reader) Faultf(format string, args ...any) error {
	what := strings.TrimPrefix(fmt.Sprintf(format, args...), "jsontext: ")
	return fmt.Errorf("line %d: the recording is damaged: %s", r.line, text.Cut(what, 200))
}

// Snapshot returns the opening snapshot, as text.
func (r *Reader) Snapshot() io.Reader { return (*snapshotReader)(r) }

// SnapshotFault returns what kept Snapshot from reaching its end, if anything did.
func (r *Reader) SnapshotFault() error {
	if errors.Is(r.snapshot, io.EOF) {
		return nil
	}
	return r.snapshot
}

type snapshotReader Reader

func (s *snapshotReader) Read(p []byte) (int, error) {
	r := (*Reader)(s)
	if len(r.rest) == 0 && r.snapshot == nil {
		r.snapshot = r.snapshotLine()
	}
	if len(r.rest) == 0 {
		return 0, r.snapshot
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// snapshotLine returns io.EOF with the last one.
func (r *Reader) snapshotLine() error {
	const foot = "SnapshotEnd"
	value, err := r.value()
	if cutShort(err) {
		return errNoSnapshot
	} else if err != nil {
		return r.Faultf("%v", err)
	}
	r.lineStore = append(append(r.lineStore[:0], value...), '\n')
	r.rest = r.lineStore
	var h head
	if bytes.Contains(value, []byte(foot)) && json.Unmarshal(value, &h) == nil && h.Kind == foot {
		return io.EOF
	}
	return nil
}

// Next returns the next entry, and io.EOF after the last whole one.
func (r *Reader) Next() (Entry, error) {
	var e Entry
	value, err := r.value()
	switch {
	case cutShort(err):
		r.Cut = !r.ended
		return e, io.EOF
	case err != nil:
		return e, r.Faultf("%v", err)
	case r.ended:
		return e, r.Faultf("more follows its end; give one recording at a time")
	}
	e.Millis = -1
	if err := json.Unmarshal(value, &e, json.RejectUnknownMembers(true)); err != nil {
		if field, ok := errors.AsType[*json.SemanticError](err); ok {
			return e, r.Faultf("the field %q is unknown, or its value is of the wrong type", field.JSONPointer.LastToken())
		}
		return e, r.Faultf("%v", err)
	}
	switch {
	case e.Millis < r.last:
		return e, r.Faultf("its time is missing, or before that of the line above")
	case e.Millis > MaxLength.Milliseconds():
		return e, r.Faultf("its time is past the limit of %s", text.Span(MaxLength))
	case r.entries == maxEntries:
		return e, fmt.Errorf("the recording has more than the limit of %d entries", maxEntries)
	case e.Is == End && e.Count != r.entries:
		return e, r.Faultf("it was written with %d entries, and has %d", e.Count, r.entries)
	}
	r.entries++
	r.last, r.ended = e.Millis, e.Is == End
	return e, nil
}
