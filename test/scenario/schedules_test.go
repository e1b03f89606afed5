package scenario

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/simulator"
)

// untilClock lets time pass until so long after midnight UTC, which is when fake time begins.
func untilClock(sinceMidnight string) {
	time.Sleep(time.Until(clockAt(sinceMidnight)))
}

func clockAt(sinceMidnight string) time.Time {
	d, err := time.ParseDuration(sinceMidnight)
	if err != nil {
		panic(err)
	}
	return time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC).Add(d)
}

// startUnhurried starts an autoscaler whose hours are cheap to simulate.
func (w *world) startUnhurried(extra ...string) *process {
	w.t.Helper()
	p := w.prepareUnhurried(extra...)
	w.launch(p, p.Run)
	return p
}

func (w *world) prepareUnhurried(extra ...string) *process {
	w.t.Helper()
	if len(w.processes) == 0 {
		w.tick = 15 * time.Second
	}
	return w.prepare(append([]string{"--scan-interval=30s"}, extra...)...)
}

func TestScheduledServersAreReadyWhenItBegins(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{plans: ["+simulator.Metal+"], schedules: [{schedule: '40 0,2 * * *', duration: 40m, minSize: 2}]}")
		first := w.startUnhurried()
		status := func() v1alpha1.PoolStatus { return w.getPool("workers").Status }

		untilClock("9m")
		assert.Zero(t, w.bought())
		assert.Zero(t, status().MinSize)
		untilClock("12m")
		assert.Equal(t, 2, w.bought(), "with no time to join observed, it orders 30 minutes ahead")
		untilClock("40m")
		assert.Equal(t, 2, status().Ready)
		assert.Equal(t, 2, status().MinSize)
		assert.InDelta(t, 2, first.gauge(t, "pool_min_size", "workers"), 0)

		untilClock("1h19m")
		assert.Equal(t, 2, w.live(), "they stay past their first paid hour")
		untilClock("1h23m")
		assert.Zero(t, status().MinSize)
		untilClock("2h12m")
		assertInWindow(t, w.lifetimes(), 2, 2*time.Hour)

		first.kill()
		w.startUnhurried()
		untilClock("2h20m")
		assert.Equal(t, 2, w.bought(), "a server is now known to take 15 minutes, also after a restart")
		untilClock("2h40m")
		assert.Equal(t, 2, status().Ready)
		assert.Equal(t, 4, w.bought())
	})
}

func TestScheduleFollowsItsTimeZone(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		const form = "{schedules: [{schedule: '10 6 * * sat', duration: 1h, timeZone: %s, minSize: 1}]}"
		w.pool("east", fmt.Sprintf(form, "Asia/Kolkata")) // That is 00:40 UTC.
		w.pool("west", fmt.Sprintf(form, "Europe/London"))
		w.startUnhurried()
		untilClock("9m")
		assert.Zero(t, w.bought())
		untilClock("20m")
		assert.Equal(t, 1, w.getPool("east").Status.Ready)
		assert.Equal(t, 1, w.bought())
	})
}

func TestScheduleResetsNoFailureCount(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{schedules: [{schedule: '50 0 * * *', duration: 5m, minSize: 2}]}")
		w.cloud.With(func(s *simulator.State) {
			s.Fate = func(*simulator.Machine) simulator.Fate { return simulator.FailsToDeploy }
		})
		w.startUnhurried()
		w.deploy("web", 1, "6")
		for _, at := range []struct {
			clock   string
			minimum int
		}{{"19m", 0}, {"52m", 2}, {"1h", 0}} {
			untilClock(at.clock)
			assert.Equal(t, at.minimum, w.getPool("workers").Status.MinSize, at.clock)
			assert.Equal(t, 3, w.bought(), at.clock)
			assert.Contains(t, w.canBuy("workers"), "False JoinFailures", at.clock)
		}
	})
}

func TestScheduleWithdrawsNoOrder(t *testing.T) {
	for name, edge := range map[string]string{"as its lead begins": "5m", "as it ends": "36m"} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.pool("workers", "{maxSize: 20, schedules: [{schedule: '35 0 * * *', duration: 1m, minSize: 1}]}")
				w.existing("workers", nil)
				p := w.startUnhurried("--cherry-api-rate=0.1")
				time.Sleep(time.Until(clockAt(edge)) - time.Minute)
				w.deploy("web", 13, "6")
				untilClock(edge)
				require.Less(t, w.bought(), 10, "orders are still queued")
				var queued, sent []string
				for _, s := range p.Fleet.View().Servers {
					queued = append(queued, s.Order)
				}
				w.await(15*time.Minute, w.running, 13)
				for _, m := range w.cloud.Live() {
					sent = append(sent, m.Tags[pool.OrderTag])
				}
				assert.ElementsMatch(t, queued, sent)
			})
		})
	}
}

func TestScheduleIsCappedByMaxSize(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{schedules: [{schedule: '@daily', duration: 2h, minSize: 4}]}")
		w.annotate("workers", v1alpha1.Group+"/max-size", "2")
		w.startUnhurried()
		time.Sleep(10 * time.Minute)
		assert.Equal(t, 2, w.bought())
		assert.Equal(t, 2, w.getPool("workers").Status.MinSize)
		assert.Contains(t, w.ready("workers"), "True")
	})
}

func TestBadScheduleStopsNoOtherPool(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		bad := map[string]struct{ schedule, message string }{
			"cron":  {"schedule: 'at nine', duration: 1h", `schedules\[0\].schedule.*minute, hour, day`},
			"date":  {"schedule: '0 0 30 2 *', duration: 1h", `schedules\[0\].schedule.*never comes`},
			"zone":  {"schedule: '@daily', duration: 1h, timeZone: Mars/Olympus", `schedules\[0\].timeZone.*no time zone`},
			"brief": {"schedule: '@daily', duration: 0s", `schedules\[0\].duration`},
		}
		for name, tt := range bad {
			w.pool(name, "{schedules: [{minSize: 1, "+tt.schedule+"}]}")
		}
		w.pool("workers", "{schedules: [{schedule: '@daily', duration: 1h, minSize: 1}]}")
		w.startUnhurried()
		time.Sleep(6 * time.Minute)
		for name, tt := range bad {
			assert.Regexp(t, "^False InvalidSpec: .*"+tt.message, w.ready(name))
		}
		assert.Equal(t, 1, w.getPool("workers").Status.Ready)
		assert.Equal(t, 1, w.bought())
	})
}
