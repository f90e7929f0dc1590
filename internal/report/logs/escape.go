package logs

import (
	"errors"
	"reflect"

	"github.com/go-logr/logr"

	"github.com/bellows-autoscaler/bellows/internal/report/internal/list"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Escape returns a logger that puts all text through text.Escape. Neither of the log's formats does that itself:
// klog writes a value of several lines as it is, and JSON passes the characters that reorder text.
func Escape(log logr.Logger) logr.Logger {
	// The escaping sink is one more frame between the caller and the line.
	log = log.WithCallDepth(1)
	return log.WithSink(escapingSink{log.GetSink()})
}

type escapingSink struct{ logr.LogSink }

func (s escapingSink) Info(level int, message string, pairs ...any) {
	s.LogSink.Info(level, text.Escape(message), list.Map(pairs, escapeValue)...)
}

func (s escapingSink) Error(err error, message string, pairs ...any) {
	err, _ = escapeValue(err).(error)
	s.LogSink.Error(err, text.Escape(message), list.Map(pairs, escapeValue)...)
}

func (s escapingSink) WithValues(pairs ...any) logr.LogSink {
	return escapingSink{s.LogSink.WithValues(list.Map(pairs, escapeValue)...)}
}

func (s escapingSink) WithName(name string) logr.LogSink {
	return escapingSink{s.LogSink.WithName(text.Escape(name))}
}

func (s escapingSink) WithCallDepth(depth int) logr.LogSink {
	return escapingSink{logr.Logger{}.WithSink(s.LogSink).WithCallDepth(depth).GetSink()}
}

func escapeValue(value any) any {
	v := reflect.ValueOf(value)
	if v.Kind() == reflect.Pointer && v.IsNil() {
		return value
	}
	switch typed := value.(type) {
	case error:
		return errors.New(text.Escape(typed.Error()))
	case []string:
		return list.Map(typed, text.Escape)
	}
	if v.Kind() == reflect.String {
		return text.Escape(v.String())
	}
	return value
}
