package dump

import (
	"fmt"
	"io"
)

// Limits on input, all far above what a real cluster gives. Both parsers also refuse nesting deeper than 10,000.
// docs/reference/dumps.md states them.
const (
	maxFile     = 16 << 30  // bytes of text in one file
	maxObject   = 16 << 20  // bytes in one object; etcd takes 1.5 MiB
	maxUntyped  = 512 << 20 // bytes of a list's items that wait for the list to name their kind
	maxUnpacked = 64 << 30  // bytes in all, logs included
	maxPipedZip = 256 << 20
	maxLayers   = 6 // a tar.gz is two
	maxFiles    = 2_000_000
	maxObjects  = 2_000_000
	maxWarnings = 20
	maxMessages = 10_000 // lines of kubectl's own in one file

	maxFiller    = 20 << 20  // bytes of text, logs aside, in which no object ends
	maxTokens    = 500_000   // names, values and brackets in one object
	maxYAMLMarks = 2_000_000 // the same, roughly, in YAML that has yet to be parsed

	// Past freeUnpacked bytes, input may unpack to maxRatio times its size. Real dumps stay under a tenth of that.
	maxRatio     = 500
	freeUnpacked = 1 << 30
)

// fatalError ends all reading, wherever the file was found.
type fatalError string

func (e fatalError) Error() string { return string(e) }

func fatalf(format string, args ...any) error { return fatalError(fmt.Sprintf(format, args...)) }

var (
	errLargeFile    = fatalf("the file is larger than the limit of %d GiB", maxFile>>30)
	errLargeObject  = fmt.Errorf("an object is larger than the limit of %d MiB", maxObject>>20)
	errFiller       = fmt.Errorf("there is no object in over %d MiB of text", maxFiller>>20)
	errManyMessages = fmt.Errorf("there are more than the limit of %d messages from kubectl", maxMessages)
	errManyValues   = fmt.Errorf("an object has more than the limit of %d names and values", maxTokens)
	errAliases      = fmt.Errorf("with its aliases written out, an object is larger than the limit of %d MiB",
		maxObject>>20)
	errPipedZip = fmt.Errorf(
		"a zip in a pipe or in another archive is larger than the limit of %d MiB; give it as a file", maxPipedZip>>20)

	errUnpacked = fatalf("the input is larger, once unpacked, than the limit of %d GiB", maxUnpacked>>30)
	errRatio    = fatalf(
		"the input unpacks to more than the limit of %d times its size; if it is a real dump, unpack it first", maxRatio)
	errNested    = fatalf("archives and compression are nested deeper than the limit of %d layers", maxLayers)
	errManyFiles = fatalf("the input has more than the limit of %d files", maxFiles)
	errTooMany   = fatalf("the input has more than the limit of %d objects", maxObjects)
)

// tally reports each read to a function, which may stop the stream.
type tally struct {
	io.Reader
	count func(int64) error
}

func (t tally) Read(p []byte) (int, error) {
	n, err := t.Reader.Read(p)
	if refused := t.count(int64(n)); refused != nil {
		return 0, refused
	}
	return n, err
}

// unpack counts bytes that came out of a decompressor.
func (r *reader) unpack(n int64) error {
	r.unpacked += n
	r.progress()
	switch {
	case r.unpacked > maxUnpacked:
		return errUnpacked
	case r.unpacked > freeUnpacked && r.unpacked > maxRatio*r.packed:
		return errRatio
	}
	return nil
}
