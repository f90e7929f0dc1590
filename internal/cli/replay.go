package cli

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bellows-autoscaler/bellows/internal/dump"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/recording"
	"github.com/bellows-autoscaler/bellows/internal/sim"
	"github.com/bellows-autoscaler/bellows/internal/sim/backtest"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// subject is a scenario, a snapshot or a recording, read once and played with any number of settings.
type subject struct {
	// written is the scenario as its file has it, and empty for a real cluster.
	written *scenario.Scenario
	// These are nil for a scenario, and history for a snapshot too.
	cluster *dump.Dump
	history *backtest.History

	name     string
	duration time.Duration // of a snapshot's replay
}

// trial returns what to play with some settings.
func (s *subject) trial(settings *flags.Settings) (backtest.Trial, error) {
	t := backtest.Trial{Scenario: s.written, Options: &settings.Control}
	switch {
	case s.history != nil:
		t.Scenario = s.history.Scenario(s.name, t.Options)
	case s.cluster != nil:
		t.Scenario = sim.Replay(s.name, s.cluster.Store.Snapshot(), s.cluster.Time, t.Options, nil)
		t.Scenario.Duration = s.duration
	}
	var err error
	t.Scenario, err = withAddedGroups(t.Scenario, settings)
	return t, err
}

// compared returns the trial of one --compare, whose flags are laid over those of the first.
func (s *subject) compared(set *flags.Set, first *flags.Settings, line string) (backtest.Trial, error) {
	over, err := set.Overlay(line)
	var settings *flags.Settings
	if err == nil {
		settings, err = simulationSettings(io.Discard, over, s.written)
	}
	if err != nil {
		return backtest.Trial{}, fmt.Errorf("invalid --compare %q: %w", line, err)
	}
	if s.cluster != nil {
		settings.Provider.Name = ""
		adopt(settings, s.cluster.Autoscaler)
		settings.Control.Namespace = first.Control.Namespace
	}
	t, err := s.trial(settings)
	t.Flags = strings.Join(strings.Fields(line), " ")
	return t, err
}

// simulationInput reads what is to be simulated, and lays its flags under the command line's.
func simulationInput(
	cmd *cobra.Command, set *flags.Set, args []string, duration time.Duration,
) (*subject, *flags.Settings, error) {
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
	recorded := len(args) > 0 && recording.Starts(buffered)
	snapshot := len(args) > 0 && !recorded && isSnapshot(buffered)
	switch {
	case !snapshot && cmd.Flags().Changed("duration"):
		return nil, nil, fmt.Errorf("--duration=%s is for a snapshot; a scenario has its own, as has a recording", duration)
	case duration < time.Minute || duration > 31*24*time.Hour:
		return nil, nil, fmt.Errorf("invalid --duration %s: want from 1m to 31d", duration)
	}
	s := &subject{written: &scenario.Scenario{}, duration: duration}
	if !recorded && !snapshot {
		var err error
		if s.written, err = readScenario(args, buffered); err != nil {
			return nil, nil, err
		}
	}
	settings, err := simulationSettings(cmd.ErrOrStderr(), set, s.written)
	if err != nil || !recorded && !snapshot {
		return s, settings, err
	}
	settings.Provider.Name = "" // the cloud is simulated
	s.name = filepath.Base(args[0])
	if snapshot {
		err = s.readSnapshot(cmd, settings, args[0], buffered)
	} else if err = s.readRecording(cmd, settings, buffered); err != nil {
		const stdin = "standard input" // as dump calls the snapshot that it is handed
		err = fmt.Errorf("%s: %s", text.Either(args[0] == "-", stdin, args[0]), strings.TrimPrefix(err.Error(), stdin+": "))
	}
	if err != nil {
		return nil, nil, err
	}
	for _, warning := range s.cluster.Warnings {
		tell(cmd.ErrOrStderr(), warning)
	}
	return s, settings, nil
}

// isSnapshot knows one by its compression or, if it has been unpacked, by its first line.
func isSnapshot(in *bufio.Reader) bool {
	head, _ := in.Peek(128)
	return bytes.HasPrefix(head, []byte("\x1f\x8b")) || bytes.Contains(head, []byte(`"bellows.io/v1"`))
}

func (s *subject) readSnapshot(cmd *cobra.Command, settings *flags.Settings, path string, in io.Reader) (err error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		path = "-" // a pipe cannot be opened again
	}
	s.cluster, err = readInput(cmd.Context(), settings, []string{path}, in)
	return err
}

func (s *subject) readRecording(cmd *cobra.Command, settings *flags.Settings, in io.Reader) error {
	r, err := recording.NewReader(in)
	if err != nil {
		return err
	}
	var opening backtest.Opening
	d, adopted, err := gather(cmd.Context(), settings, []string{"-"}, r.Snapshot(), opening.Tap)
	if fault := r.SnapshotFault(); fault != nil {
		return fault
	} else if err != nil {
		return err
	}
	d.Warnings = append(d.Warnings, adopted...)
	s.cluster, opening.Snapshot, opening.Time = d, d.Store.Snapshot(), d.Time
	s.history, err = backtest.Read(r, opening)
	return err
}
