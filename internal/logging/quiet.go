package logging

import (
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
)

// Rules name informational messages by how they begin. Errors are never left out.
type Rules struct {
	// Routine messages are left out.
	Routine []string
	// Standing messages are logged once in each Interval, for each value of the key Subject.
	Standing []string
	Subject  string
	Interval time.Duration
}

// Install applies rules to klog's global logger, whatever its format. It must run before other goroutines log.
// klog does not show how that logger is flushed, so it must not be one that buffers.
func Install(rules Rules) {
	log := klog.Background()
	options := []klog.LoggerOption{klog.ContextualLogger(true)}
	if text, ok := log.GetSink().(textlogger.KlogBufferWriter); ok {
		options = append(options, klog.WriteKlogBuffer(text.WriteKlogBuffer))
	}
	klog.SetLoggerWithOptions(quiet(log, rules), options...)
}

func quiet(log klog.Logger, rules Rules) klog.Logger {
	return log.WithSink(quietSink{next: log.WithCallDepth(1).GetSink(), filter: &filter{Rules: rules, logged: map[topic]time.Time{}}})
}

type topic struct {
	beginning, subject string
}

// filter is shared by a logger and all that are derived from it.
type filter struct {
	Rules
	mu     sync.Mutex
	logged map[topic]time.Time
}

func (f *filter) allows(message string, keysAndValues []any) bool {
	if beginningOf(message, f.Routine) != "" {
		return false
	}
	about := topic{beginning: beginningOf(message, f.Standing)}
	if about.beginning == "" {
		return true
	}
	for i := 0; i+1 < len(keysAndValues); i += 2 {
		if keysAndValues[i] == f.Subject {
			about.subject, _ = keysAndValues[i+1].(string)
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.logged[about]) < f.Interval {
		return false
	}
	f.logged[about] = time.Now()
	return true
}

func beginningOf(message string, beginnings []string) string {
	for _, beginning := range beginnings {
		if strings.HasPrefix(message, beginning) {
			return beginning
		}
	}
	return ""
}

// quietSink passes on what its filter allows.
type quietSink struct {
	next   logr.LogSink
	filter *filter
}

// Init has nothing to do, since the next sink is in use already.
func (quietSink) Init(logr.RuntimeInfo) {}

func (s quietSink) Enabled(level int) bool {
	return s.next.Enabled(level)
}

func (s quietSink) Info(level int, message string, keysAndValues ...any) {
	if s.filter.allows(message, keysAndValues) {
		s.next.Info(level, message, keysAndValues...)
	}
}

func (s quietSink) Error(err error, message string, keysAndValues ...any) {
	s.next.Error(err, message, keysAndValues...)
}

func (s quietSink) WithValues(keysAndValues ...any) logr.LogSink {
	return quietSink{s.next.WithValues(keysAndValues...), s.filter}
}

func (s quietSink) WithName(name string) logr.LogSink {
	return quietSink{s.next.WithName(name), s.filter}
}

func (s quietSink) WithCallDepth(depth int) logr.LogSink {
	if next, ok := s.next.(logr.CallDepthLogSink); ok {
		s.next = next.WithCallDepth(depth)
	}
	return s
}
