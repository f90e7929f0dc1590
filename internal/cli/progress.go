package cli

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/term"
)

// showProgress keeps one line of a terminal up to date once a read has taken a second, and done clears it. Anywhere
// but on a terminal, update is nil.
func showProgress(out *os.File) (update func(bytes int64, objects int), done func()) {
	if !term.IsTerminal(int(out.Fd())) || os.Getenv("TERM") == "dumb" {
		return nil, func() {}
	}
	next, width := time.Now().Add(time.Second), 0
	update = func(bytes int64, objects int) {
		if now := time.Now(); now.After(next) {
			next = now.Add(200 * time.Millisecond)
			width, _ = fmt.Fprintf(out, "\rReading: %d MiB, %d objects", bytes>>20, objects)
		}
	}
	return update, func() {
		if width > 0 {
			fmt.Fprintf(out, "\r%*s\r", width, "")
		}
	}
}
