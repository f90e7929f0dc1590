package flags

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/report/reporttest"
)

func reference(mode Mode) string {
	var b strings.Builder
	for _, s := range mode.table(new(Settings)) {
		fmt.Fprintf(&b, "\n## %s\n\n", s.title)
		if s.flags[0].rank > rare {
			b.WriteString(map[rank]string{always: "Turning these off has no effect.", inert: "These have no effect."}[s.flags[0].rank] + "\n\n")
			for _, f := range s.flags {
				fmt.Fprintf(&b, "- `--%s`\n", f.name)
			}
			continue
		}
		b.WriteString("| Flag | Default | Meaning |\n| --- | --- | --- |\n")
		for _, f := range s.flags {
			initial, help := "", f.help
			if f.initial != "" {
				initial = "`" + f.initial + "`"
			}
			if f.value.repeats {
				help += ". Repeatable"
			}
			fmt.Fprintf(&b, "| `%s` | %s | %s |\n", f.synopsis(), initial, help)
		}
	}
	return b.String()
}

func TestReferenceIsCurrent(t *testing.T) {
	reporttest.Generated(t, "../../docs/reference/flags.md", reference(Live))
}

func TestDeschedulersReferenceIsCurrent(t *testing.T) {
	reporttest.Generated(t, "../../docs/reference/deschedule-flags.md", reference(Descheduler))
}
