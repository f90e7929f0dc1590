package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/dump"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/recording"
	"github.com/bellows-autoscaler/bellows/internal/sim/backtest"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

func newRecordCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "record",
		Short: "Record a cluster's demand, for simulate to replay under Bellows",
		Long: `Watch the current kubeconfig's cluster beside whatever autoscaler it runs, and
write a snapshot and then what happens to its pods and nodes. It changes nothing,
and the file holds no secrets. Ctrl-C ends the recording early, and the file can
be simulated at any time.

Of the flags of run, only those that find the cluster and its groups matter here.`,
		Example: `  bellows record --for 24h -o day.json.gz
  bellows simulate day.json.gz --compare=--consolidate`,
		Args: cobra.NoArgs,
	}
	output := cmd.Flags().StringP("output", "o", ".",
		"The `FILE` to write, which must not exist, or a folder for a new file")
	span := length(24 * time.Hour)
	cmd.Flags().Var(&span, "for", "how long to record, such as 6h or 7d")
	port := cmd.Flags().Uint16("serve", 0,
		"Serve the file on this `PORT` of 127.0.0.1 until stopped, for kubectl port-forward")
	set := flags.Register(cmd, flags.Offline)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := set.Settings()
		switch {
		case err != nil:
			return err
		case time.Duration(span) > recording.MaxLength:
			return fmt.Errorf("invalid --for %s: the limit is %s", text.Span(time.Duration(span)),
				text.Span(recording.MaxLength))
		case *output == "-":
			return errors.New("invalid --output -: a recording is written to a file")
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		name := *output
		if info, err := os.Stat(name); err == nil && info.IsDir() {
			name = filepath.Join(name, time.Now().UTC().Format("bellows-recording-20060102-150405")+".json.gz")
		}
		if *port != 0 {
			if err := serveRecordings(ctx, *port, name); err != nil {
				return err
			}
		}
		if err := record(ctx, s, name, time.Duration(span), cmd.ErrOrStderr()); err != nil {
			return err
		}
		tell(cmd.ErrOrStderr(), "wrote "+name+"; replay it with: bellows simulate "+name)
		if *port != 0 {
			<-ctx.Done()
		}
		return nil
	}
	return cmd
}

func record(ctx context.Context, s *flags.Settings, name string, span time.Duration, stderr io.Writer) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%s exists, and a recording is never written over a file; remove it, or name another", name)
	} else if err != nil {
		return err
	}
	r := recording.NewRecorder()
	live, err := beginRecording(ctx, s, r, file, stderr)
	if err != nil {
		_, _ = file.Close(), os.Remove(name) // it holds nothing of use
		return err
	}
	tell(stderr, fmt.Sprintf("recording to %s until %s", name, text.Date(time.Now().Add(span))))
	ctx, cancel := context.WithTimeout(ctx, span)
	defer cancel()
	return cmp.Or(live.Watch(ctx, r), r.Close(), file.Close())
}

// beginRecording writes the head and the snapshot.
func beginRecording(
	ctx context.Context, s *flags.Settings, r *recording.Recorder, file, stderr io.Writer,
) (*recording.Live, error) {
	cfg, err := clusterConfig(s.Client)
	if err == nil {
		err = recording.WriteHead(file)
	}
	if err != nil {
		return nil, err
	}
	snapshot := dump.NewWriter(file)
	in, _, err := gather(ctx, s, nil, nil, func(d cluster.Delta) {
		snapshot.Add(d)
		r.Take(d)
	})
	if err != nil {
		return nil, err
	}
	for _, warning := range in.Warnings {
		tell(stderr, warning)
	}
	if len(in.Fleet.Groups) == 0 {
		tell(stderr, backtest.NoGroups)
	}
	if err := snapshot.Close(in, s.Control.Namespace); err != nil {
		return nil, err
	}
	r.Take(cluster.FleetSeen{Fleet: in.Fleet})
	r.Begin(recording.NewWriter(file), in.Time)

	fence := new(kube.Fence)
	live := &recording.Live{
		Config: fence.Guard(cfg), Tell: func(line string) { tell(stderr, line) },
		Infer: func(nodes []*cluster.Node) *cluster.Fleet { return dump.InferFleet(nodes, s.Provider.Nodes, "") },
	}
	if !in.Inferred {
		live.Provider, err = openProviderIn(ctx, in, s, cfg, fence)
	}
	if err != nil && s.Provider.Name != "" { // otherwise gather has warned of it
		return nil, err
	}
	return live, nil
}

// serveRecordings answers / with the recording as far as it goes, and lists at /all/ those that earlier runs left in its
// folder. The image has no shell and no tar, so kubectl cp cannot fetch them.
func serveRecordings(ctx context.Context, port uint16, name string) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return fmt.Errorf("--serve: %w", err)
	}
	server := &http.Server{Handler: recording.Handler(name), ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }() // it ends with Close
	return nil
}
