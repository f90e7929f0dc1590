package cli

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/sim"
)

// simulationInput reads a scenario or a snapshot, and lays its flags under the command line's.
func simulationInput(
	cmd *cobra.Command, set *flags.Set, args []string, duration time.Duration,
) (*sim.Scenario, *flags.Settings, error) {
	in := cmd.InOrStdin()
	if len(args) > 0 && args[0] != "-" {
		file, err := os.Open(args[0])
		if err != nil {
			return nil, nil, err
		}
		defer func() { _ = file.Close() }()
		in = file
	}
	buffered := bufio.NewReader(in)
	if len(args) > 0 && isSnapshot(buffered) {
		return replayInput(cmd, set, args[0], buffered, duration)
	}
	if cmd.Flags().Changed("duration") {
		return nil, nil, fmt.Errorf("--duration=%s is for a snapshot; a scenario has its own", duration)
	}
	scenario, err := readScenario(args, buffered)
	if err != nil {
		return nil, nil, err
	}
	settings, err := simulationSettings(cmd, set, scenario)
	return scenario, settings, err
}

// isSnapshot knows one by its compression or, if it has been unpacked, by its first line.
func isSnapshot(in *bufio.Reader) bool {
	head, _ := in.Peek(128)
	return bytes.HasPrefix(head, []byte("\x1f\x8b")) || bytes.Contains(head, []byte(`"bellows.io/v1"`))
}

func replayInput(
	cmd *cobra.Command, set *flags.Set, name string, in io.Reader, duration time.Duration,
) (*sim.Scenario, *flags.Settings, error) {
	if duration < time.Minute || duration > 31*24*time.Hour {
		return nil, nil, fmt.Errorf("invalid --duration %s: want from 1m to 31d", duration)
	}
	settings, err := simulationSettings(cmd, set, &sim.Scenario{})
	if err != nil {
		return nil, nil, err
	}
	settings.Provider.Name = "" // the cloud is simulated
	path := name
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		path = "-" // a pipe cannot be opened again
	}
	d, err := readInput(cmd.Context(), settings, []string{path}, in)
	if err != nil {
		return nil, nil, err
	}
	for _, warning := range d.Warnings {
		tell(cmd.ErrOrStderr(), warning)
	}
	scenario := sim.Replay(filepath.Base(name), d.Store.Snapshot(), d.Time, &settings.Control.Plan,
		settings.Control.Namespace)
	scenario.Duration = duration
	return scenario, settings, nil
}
