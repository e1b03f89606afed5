package fleet

import (
	"context"
	"time"

	"k8s.io/klog/v2"

	"cherry-autoscaler/internal/logging"
)

// faultLog logs the failures of something that is tried again and again, and then its recovery.
type faultLog struct {
	failed, recovered string
	since             time.Time
}

// note takes the outcome of one try. The recovery is a warning, so that whoever has seen the fault sees its end.
func (f *faultLog) note(ctx context.Context, err error) {
	log := klog.FromContext(ctx)
	switch {
	case ctx.Err() != nil:
	case err != nil:
		log.Error(err, f.failed)
		if f.since.IsZero() {
			f.since = time.Now()
		}
	case !f.since.IsZero():
		logging.Warn(log, f.recovered, logging.Key{Name: "after", Value: time.Since(f.since).Round(time.Second).String()})
		f.since = time.Time{}
	}
}
