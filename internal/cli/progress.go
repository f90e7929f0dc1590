package cli

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/term"
)

// progressLine keeps one line of a terminal up to date once some work has taken a second.
type progressLine struct {
	out   *os.File
	next  time.Time
	width int
}

// newProgressLine returns nil anywhere but on a terminal.
func newProgressLine(out *os.File) *progressLine {
	if !term.IsTerminal(int(out.Fd())) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return &progressLine{out: out, next: time.Now().Add(time.Second)}
}

func (l *progressLine) printf(format string, args ...any) {
	if now := time.Now(); now.After(l.next) {
		l.next = now.Add(200 * time.Millisecond)
		l.width, _ = fmt.Fprintf(l.out, "\r"+format, args...)
	}
}

func (l *progressLine) erase() {
	if l != nil && l.width > 0 {
		fmt.Fprintf(l.out, "\r%*s\r", l.width, "")
	}
}

// showProgress shows how much has been read, until done is called. Anywhere but on a terminal, update is nil.
func showProgress(out *os.File) (update func(bytes int64, objects int), done func()) {
	line := newProgressLine(out)
	if line != nil {
		update = func(bytes int64, objects int) { line.printf("Reading: %d MiB, %d objects", bytes>>20, objects) }
	}
	return update, line.erase
}

// showShare likewise shows how much of some work is done.
func showShare(out *os.File, work string) (update func(share float64), done func()) {
	line := newProgressLine(out)
	if line != nil {
		update = func(share float64) { line.printf("%s: %.0f%%", work, 100*share) }
	}
	return update, line.erase
}
