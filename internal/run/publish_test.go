package run

import (
	"testing"

	"github.com/go-logr/logr/funcr"
)

func TestGarbledHintsAreToldAndDropped(t *testing.T) {
	for hints, good := range map[string]bool{"": true, `{"version":1}`: true, `{"version":1`: false, `{"version":99}`: false} {
		told := false
		kept := usable(funcr.New(func(_, _ string) { told = true }, funcr.Options{}), []byte(hints))
		if told == good || (string(kept) == hints) != good {
			t.Errorf("%s: told %t, and kept %q", hints, told, kept)
		}
	}
}
