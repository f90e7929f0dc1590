package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/bellows-autoscaler/bellows/internal/flags"
)

// release is set by the linker in a release build.
var release string

// version is the release, or else the module version that the Go tool recorded.
func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(cmd.OutOrStdout(),
				"bellows %s (%s %s/%s; takes the flags of cluster-autoscaler %s and the descheduler %s)\n",
				version(), runtime.Version(), runtime.GOOS, runtime.GOARCH, flags.Upstream, flags.UpstreamDescheduler)
			return err
		},
	}
}
