// Package logging adds warnings to contextual logging, which has only information and errors, and keeps repeats out of the log.
package logging

import (
	"fmt"
	"strconv"

	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
)

// Key is one key of a log line, with its value.
type Key struct {
	Name, Value string
}

// With adds keys to a logger.
func With(log klog.Logger, keys ...Key) klog.Logger {
	for _, key := range keys {
		log = log.WithValues(key.Name, key.Value)
	}
	return log
}

// Warn logs a warning. In the text format the line starts with W. Other formats get the key severity=warning.
func Warn(log klog.Logger, message string, keys ...Key) {
	sink := log.GetSink()
	if filtered, ok := sink.(quietSink); ok {
		sink = filtered.next
	}
	if _, isText := sink.(textlogger.KlogBufferWriter); !isText {
		With(log, keys...).WithCallDepth(1).Info(message, "severity", "warning")
		return
	}
	line := strconv.Quote(message)
	for _, key := range keys {
		line += fmt.Sprintf(" %s=%q", key.Name, key.Value)
	}
	klog.WarningDepth(1, line)
}
