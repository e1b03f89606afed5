package logging

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	logsjson "k8s.io/component-base/logs/json"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
)

var rules = Rules{Routine: []string{"Looking"}, Standing: []string{"Stuck"}, Subject: "group", Interval: time.Hour}

func textLogger(out io.Writer) klog.Logger {
	return textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(out)))
}

func jsonLogger(out io.Writer) klog.Logger {
	log, _ := logsjson.NewJSONLogger(0, logsjson.AddNopSync(out), nil, nil)
	return log
}

func TestRepeatsAreLeftOut(t *testing.T) {
	for _, newLogger := range []func(io.Writer) klog.Logger{textLogger, jsonLogger} {
		synctest.Test(t, func(t *testing.T) {
			var out strings.Builder
			base := quiet(newLogger(&out), rules)
			for loop := range 90 {
				log := base.WithName("core").WithValues("loop", loop)
				log.Info("Looking around")
				log.Error(errors.New("blind"), "Looking failed")
				log.Info("Stuck for now", "group", "first")
				log.Info("Stuck for now", "group", "second")
				log.Info("Bought")
				time.Sleep(time.Minute)
			}
			for text, want := range map[string]int{"Looking around": 0, "Looking failed": 90, "first": 2, "second": 2, "Bought": 90, "quiet_test.go:": 184} {
				assert.Equal(t, want, strings.Count(out.String(), text), text)
			}
		})
	}
}

func TestInstallKeepsWarningsAndPlainLines(t *testing.T) {
	for want, newLogger := range map[string]func(io.Writer) klog.Logger{
		`^W.* quiet_test.go:\d+\] "Careful"\nI.* quiet_test.go:\d+\] Plain\n$`:                textLogger,
		`^{.*quiet_test.go.*"Careful".*"severity":"warning"}\n{.*quiet_test.go.*"Plain".*\n$`: jsonLogger,
	} {
		var out strings.Builder
		before := klog.CaptureState()
		klog.SetLoggerWithOptions(newLogger(&out), klog.ContextualLogger(true))
		Install(rules)
		klog.Background().Info("Looking around")
		Warn(klog.Background(), "Careful")
		klog.Info("Plain")
		before.Restore()
		assert.Regexp(t, want, out.String())
	}
}
