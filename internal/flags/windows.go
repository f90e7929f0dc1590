package flags

import (
	"fmt"

	"github.com/bellows-autoscaler/bellows/internal/window"
)

func windowFlags(s *Settings) []flag {
	w := &s.Control.Plan.Windows
	return []flag{
		{"disrupt-only-during", windows(&w.Only), "", common,
			"Evict pods only at these times, such as \"" + window.Example + "\". Growth and empty nodes never wait"},
		{"never-disrupt-during", windows(&w.Never), "", common,
			"Evict no pod at these times, whatever --disrupt-only-during allows"},
	}
}

func windows(into *[]window.Window) value {
	return value{form: "WINDOW", repeats: true, set: func(text string) error {
		parsed, err := window.ParseList(text)
		*into = append(*into, parsed...)
		if len(*into) > window.MaxWindows {
			return fmt.Errorf("there are more than %d windows", window.MaxWindows)
		}
		return err
	}}
}
