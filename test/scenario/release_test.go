package scenario

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"

	"cherry-autoscaler/internal/simulator"
)

// This file holds what headroom, steering and schedules must not do to the release of an idle server.

func TestSmallRecurringJobKeepsNoServer(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{}")
		w.existing("workers", nil)
		w.deploy("base", 1, "6500m")
		w.existing("workers", nil)
		w.deploy("burst", 1, "5")
		w.deploy("cron", 0, "100m")
		w.startUnhurried()
		for i := range 20 {
			if i == 14 {
				w.scale("burst", 0)
			}
			w.scale("cron", 1)
			time.Sleep(time.Minute)
			w.scale("cron", 0)
			time.Sleep(9 * time.Minute)
		}
		assert.Equal(t, 1, w.live())
	})
}

func TestIdleServersGoWithALongScanInterval(t *testing.T) {
	scenario(t, func(_ *testing.T, w *world) {
		w.pool("workers", "{}")
		for i := range 10 {
			w.existing("workers", func(m *simulator.Machine) { m.Created = m.Created.Add(-time.Duration(i*317) * time.Second) })
		}
		w.startUnhurried("--scan-interval=3m")
		w.await(130*time.Minute, w.live, 0)
	})
}

func TestScheduleKeepsServersThatJoinedEarly(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", `{paidHourHold: false, schedules: [{schedule: "0 1 * * *", duration: 1h, minSize: 2}]}`)
		w.startUnhurried()
		time.Sleep(65 * time.Minute)
		assert.Equal(t, 2, w.live())
		assert.Equal(t, 2, w.bought())
	})
}

// slowTemplates lets something happen in the middle of a loop.
type slowTemplates struct {
	cacontext.TemplateNodeInfoRegistry
	happen func()
}

func (s slowTemplates) GetNodeInfos() map[string]*framework.NodeInfo {
	s.happen()
	return s.TemplateNodeInfoRegistry.GetNodeInfos()
}

func TestNodeThatIsDeletedDuringALoopStopsNothing(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{}")
		w.existing("workers", nil)
		p := w.idle()
		time.Sleep(time.Minute)
		p.Core.TemplateNodeInfoRegistry = slowTemplates{p.Core.TemplateNodeInfoRegistry, sync.OnceFunc(func() {
			w.dropNode(w.firstNode())
			time.Sleep(time.Second)
		})}
		assert.Nil(t, p.Core.RunOnce(w.ctx, time.Now()))
		assert.Zero(t, w.nodeCount())
	})
}
