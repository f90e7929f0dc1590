package dump

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
)

const (
	logStart = "==== START logs for container "
	logEnd   = "==== END logs for container "
	// signOff ends the output of older versions of kubectl.
	signOff = "Cluster info dumped to "
)

// kubectlMessage starts a line that kubectl or oc writes to standard error, and that 2>&1 or a copy from a terminal
// puts among the objects. No line of an object starts so: JSON quotes its text, and YAML indents it.
var kubectlMessage = regexp.MustCompile(
	`^(Warning: |error: |Error from server|Unable to connect |No resources found|Flag --|[IWE]\d{4} \d\d:\d\d:)`)

// logCutter passes on any text with empty lines in place of kubectl's own messages, and of the logs that kubectl
// cluster-info dump writes.
type logCutter struct {
	in      *bufio.Reader
	clear   int  // bytes ahead that are known to be outside a log
	blank   int  // line breaks that are owed, so that later lines keep their numbers
	midLine bool // what follows clear does not begin a line
	found   bool // a log
	lines   int  // line breaks that have been passed on
	skipped int  // messages
	warn    func(string)
	fruit   *int // rises while a log is passed over, for the meter
}

func (c *logCutter) Read(p []byte) (int, error) {
	for c.clear == 0 && c.blank == 0 {
		if err := c.scan(); err != nil {
			return 0, err
		}
	}
	if c.blank > 0 {
		n := copy(p, bytes.Repeat(newline, min(c.blank, len(p))))
		c.blank -= n
		c.lines += n
		*c.fruit++
		return n, nil
	}
	n, err := c.in.Read(p[:min(len(p), c.clear)])
	c.clear -= n
	c.lines += bytes.Count(p[:n], newline)
	return n, err
}

func (c *logCutter) scan() error {
	ahead, err := c.in.Peek(c.in.Size())
	line, _, _ := bytes.Cut(ahead, newline)
	switch {
	case len(ahead) == 0:
		return err
	case c.midLine:
	case bytes.HasPrefix(line, []byte(logStart)):
		c.found = true
		return c.skipPast(logEnd + string(bytes.TrimSpace(line[len(logStart):min(len(line), 1024)])))
	case foreign(line):
		line, _, _ = bytes.Cut(line, []byte("\r"))
		return c.skipMessage(line)
	}
	c.clear = len(ahead)
	c.midLine = true
	if err == nil {
		c.clear -= len(logStart) // the longest marker, which may lie across the end
	}
	start := 0
	for line := range bytes.Lines(ahead[:c.clear]) {
		start += len(line)
		if line[len(line)-1] == '\n' && foreign(ahead[start:min(len(ahead), start+len(logStart))]) {
			c.clear, c.midLine = start, false
			break
		}
	}
	return nil
}

// foreign reports whether a line that starts so is no part of an object. Most are told by their indentation.
func foreign(start []byte) bool {
	if len(start) == 0 || start[0] == ' ' {
		return false
	}
	return bytes.HasPrefix(start, []byte(logStart)) || bytes.HasPrefix(start, []byte(signOff)) ||
		kubectlMessage.Match(start)
}

// skipMessage drops a line of kubectl's own. It is quoted in a warning, since it may say that a kind is missing.
func (c *logCutter) skipMessage(line []byte) error {
	c.skipped++
	if c.skipped > maxMessages {
		return errManyMessages
	}
	if !bytes.HasPrefix(line, []byte(signOff)) {
		c.warn(fmt.Sprintf("line %d is a message from kubectl, and was skipped: %s", c.lines+1, clip(string(line))))
	}
	c.midLine = true
	_, err := c.in.Discard(len(line))
	return err
}

// skipPast drops everything up to the end of a marker, which a log without a final line break puts mid-line.
func (c *logCutter) skipPast(marker string) error {
	for c.midLine = true; ; {
		ahead, err := c.in.Peek(c.in.Size())
		i := bytes.Index(ahead, []byte(marker))
		n := i + len(marker)
		switch {
		case i >= 0:
		case errors.Is(err, io.EOF):
			return errors.New("the file is cut short within a log")
		case err != nil:
			return err
		default:
			n = len(ahead) - len(marker)
		}
		c.blank += bytes.Count(ahead[:n], newline)
		if _, err := c.in.Discard(n); err != nil || i >= 0 {
			return err
		}
	}
}
