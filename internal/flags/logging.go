package flags

import (
	"errors"
	goflag "flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
)

// Logging says how and where to log.
type Logging struct {
	Verbosity  int
	Format     string // "text" or "json"
	FlushEvery time.Duration
	// Klog holds klog's own flags, by its names for them.
	Klog map[string]string
}

// klog checks a value and keeps its text for klog.
func (l *Logging) klog(name string, v value) value {
	check := v.set
	v.set = func(text string) error {
		if l.Klog == nil {
			l.Klog = map[string]string{}
		}
		l.Klog[name] = text
		return check(text)
	}
	return v
}

func severity() value {
	return value{form: "SEVERITY", set: func(text string) error {
		if _, err := strconv.ParseInt(text, 10, 32); err == nil ||
			slices.Contains([]string{"INFO", "WARNING", "ERROR", "FATAL"}, strings.ToUpper(text)) {
			return nil
		}
		return errors.New("want INFO, WARNING, ERROR, FATAL or a number")
	}}
}

// Start sets up the process's logging, the libraries' included, and returns the logger.
func (l Logging) Start() (logr.Logger, error) {
	own := goflag.NewFlagSet("klog", goflag.ContinueOnError)
	klog.InitFlags(own)
	errs := []error{own.Set("v", strconv.Itoa(l.Verbosity))}
	for name, text := range l.Klog {
		errs = append(errs, own.Set(name, text))
	}
	if err := errors.Join(errs...); err != nil {
		return logr.Logger{}, fmt.Errorf("setting up logging: %w", err)
	}
	klog.StartFlushDaemon(l.FlushEvery)
	if l.Format == "json" {
		klog.SetLoggerWithOptions(jsonLogger(os.Stderr, l.Verbosity), klog.ContextualLogger(true))
	}
	return klog.Background(), nil
}

// jsonLogger writes Kubernetes' JSON log format: ts in milliseconds, caller, msg, and v on all lines but errors.
func jsonLogger(w io.Writer, verbosity int) logr.Logger {
	return logr.FromSlogHandler(slog.NewJSONHandler(w, &slog.HandlerOptions{
		AddSource: true,
		Level:     slog.Level(-verbosity),
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			switch v := a.Value.Any().(type) {
			case time.Time:
				if a.Key == slog.TimeKey {
					return slog.Float64("ts", float64(v.UnixMicro())/1000)
				}
			case time.Duration:
				return slog.String(a.Key, v.String())
			case *slog.Source:
				return slog.String("caller",
					fmt.Sprintf("%s/%s:%d", path.Base(path.Dir(v.File)), path.Base(v.File), v.Line))
			case slog.Level:
				if v >= slog.LevelError {
					return slog.Attr{}
				}
				return slog.Int("v", max(0, -int(v)))
			}
			return a
		},
	}))
}
