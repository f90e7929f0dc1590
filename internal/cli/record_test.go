package cli

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/sim/backtest"
)

func TestRecordWarnsAtItsStartOfHavingNoGroups(t *testing.T) {
	g := generate(t, 3)
	server := httptest.NewServer(g)
	defer server.Close()
	kubeconfig := filepath.Join(g.dir, "kubeconfig")
	g.must(os.WriteFile(kubeconfig, fmt.Appendf(nil, `{"current-context":"c",
		"contexts":[{"name":"c","context":{"cluster":"c"}}],"clusters":[{"name":"c","cluster":{"server":%q}}]}`,
		server.URL), 0o600))
	for more, want := range map[string]bool{"": false, "--node-group-auto-discovery=clusterapi:namespace=x": true} {
		var said strings.Builder
		root := newRoot()
		root.SetArgs(append([]string{"record", "--for=1s", "--kubeconfig", kubeconfig, "-o", t.TempDir()},
			strings.Fields(more)...))
		root.SetErr(&said)
		g.must(root.ExecuteContext(t.Context()))
		start, _, _ := strings.Cut(said.String(), "recording to")
		if strings.Contains(start, backtest.NoGroups) != want {
			t.Errorf("with %q it said:\n%s", more, &said)
		}
	}
}
