package recording

import (
	"cmp"
	"compress/gzip"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bellows-autoscaler/bellows/internal/text"
)

// WriteHead starts a recording. A snapshot must follow, and then a Writer's entries. Each of the three is a gzip
// stream of its own, and together they read as one.
func WriteHead(out io.Writer) error {
	zip := gzip.NewWriter(out)
	return cmp.Or(json.MarshalEncode(jsontext.NewEncoder(zip), ownHead), zip.Close())
}

// Writer writes entries. Whatever has been flushed can be read, even if it is never closed.
type Writer struct {
	zip     *gzip.Writer
	out     *jsontext.Encoder
	count   int
	flushed int
	last    int64
	err     error // the first
}

// NewWriter returns a Writer that goes on where a snapshot has ended.
func NewWriter(out io.Writer) *Writer {
	zip := gzip.NewWriter(out)
	return &Writer{zip: zip, out: jsontext.NewEncoder(text.JSONWriter(zip), jsontext.AllowInvalidUTF8(true))}
}

// Add writes an entry, no earlier than the last: a clock may be set back.
func (w *Writer) Add(e Entry) {
	if w.err == nil {
		e.Millis = min(max(e.Millis, w.last), MaxLength.Milliseconds())
		w.last = e.Millis
		w.count++
		w.err = json.MarshalEncode(w.out, &e)
	}
}

// Flush hands on all that was added, and returns the first error so far.
func (w *Writer) Flush() error {
	if w.err == nil && w.flushed < w.count {
		w.flushed, w.err = w.count, w.zip.Flush()
	}
	return w.err
}

// Close ends the recording so many milliseconds after its snapshot.
func (w *Writer) Close(millis int64) error {
	w.Add(Entry{Millis: millis, Is: End, Count: w.count})
	return cmp.Or(w.err, w.zip.Close())
}
