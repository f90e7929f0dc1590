package dump

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

const (
	logStart = "==== START logs for container "
	logEnd   = "==== END logs for container "
	// signOff ends the output of older versions of kubectl.
	signOff = "Cluster info dumped to "
)

// logCutter passes on the output of kubectl cluster-info dump, or any other text, with empty lines in place of the logs.
type logCutter struct {
	in      *bufio.Reader
	clear   int  // bytes ahead that are known to be outside a log
	blank   int  // line breaks that are owed, so that later lines keep their numbers
	midLine bool // what follows clear does not begin a line
	found   bool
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
		*c.fruit++
		return n, nil
	}
	n, err := c.in.Read(p[:min(len(p), c.clear)])
	c.clear -= n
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
	case bytes.HasPrefix(line, []byte(signOff)):
		c.midLine = true
		_, err = c.in.Discard(len(line))
		return err
	}
	if c.clear, c.midLine = len(ahead), true; err == nil {
		c.clear -= len(logStart) // a marker may lie across the end
	}
	for _, marker := range []string{logStart, signOff} {
		// The marker's first letters are rarer than line breaks, so the search is for those.
		for from := 1; from <= c.clear; from++ {
			i := bytes.Index(ahead[from:], []byte(marker))
			if from += i; i < 0 || from > c.clear {
				break
			} else if ahead[from-1] == '\n' {
				c.clear, c.midLine = from, false
			}
		}
	}
	return nil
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
