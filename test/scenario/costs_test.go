package scenario

import (
	"encoding/csv"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/internal/costs"
	stored "cherry-autoscaler/internal/history"
	"cherry-autoscaler/internal/metrics"
	"cherry-autoscaler/internal/simulator"
)

const (
	historyName = "cherry-autoscaler-orders-history"
	// vdsHour is the price of the default pool's server.
	vdsHour = 0.2674
)

// savedCosts sums the stored history.
func (w *world) savedCosts() (total costs.Entry) {
	w.t.Helper()
	h, err := stored.NewStore(w.admin, metav1.NamespaceSystem, historyName).Read(w.ctx)
	w.must(err)
	for _, e := range h.Costs.Entries(costs.Days, time.Now()) {
		total = total.Plus(e)
	}
	return total
}

func (w *world) assertCostsEqualTheBill() {
	w.t.Helper()
	var bill decimal.Decimal
	w.cloud.With(func(s *simulator.State) { _, bill = s.Bill() })
	saved := w.savedCosts()
	assert.True(w.t, bill.IsPositive())
	assert.Equal(w.t, bill.String(), saved.Total.Sub(saved.Prepaid).String())
}

func counterValue(t *testing.T, counter prometheus.Counter) float64 {
	t.Helper()
	registry := prometheus.NewRegistry()
	registry.MustRegister(counter)
	families, err := registry.Gather()
	require.NoError(t, err)
	return families[0].GetMetric()[0].GetCounter().GetValue()
}

// sleepUntilMonthHas lets time pass until so much of the month is left.
func sleepUntilMonthHas(left time.Duration) {
	year, month, _ := time.Now().UTC().Date()
	time.Sleep(time.Until(time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC).Add(-left)))
}

func TestCostsEqualTheBill(t *testing.T) {
	for name, c := range map[string]struct {
		crash  bool
		outage time.Duration
	}{
		"restarts": {false, 0},
		"crashes":  {true, 0},
		"outages":  {true, 95 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.pool("workers", "{headroom: None}")
				w.existing("workers", nil)
				w.fates(simulator.Joins, simulator.FailsToDeploy)
				p := w.start()
				w.deploy("web", 0, "6")
				for _, step := range []struct{ pods, minutes int }{{3, 4}, {4, 57}, {1, 58}, {2, 13}, {0, 47}} {
					w.scale("web", step.pods)
					time.Sleep(time.Duration(step.minutes) * time.Minute)
					if c.crash {
						p.kill()
					} else {
						require.NoError(t, p.stop())
					}
					time.Sleep(c.outage)
					p = w.start()
				}
				w.await(3*time.Hour, w.live, 0)
				time.Sleep(6 * time.Minute)
				w.assertCostsEqualTheBill()
			})
		})
	}
}

func TestCostsCountAServerThatCameAndWentSinceTheLastSave(t *testing.T) {
	for _, outage := range []time.Duration{0, 2 * time.Hour} {
		t.Run(outage.String(), func(t *testing.T) {
			scenario(t, func(_ *testing.T, w *world) {
				w.pool("workers", "{headroom: None}")
				w.fates(simulator.FailsToDeploy)
				p := w.start()
				w.deploy("web", 1, "6")
				w.await(time.Minute, w.live, 1)
				w.scale("web", 0)
				w.await(3*time.Minute, w.live, 0)
				time.Sleep(15 * time.Second)
				p.kill()
				time.Sleep(outage)
				w.start()
				time.Sleep(6 * time.Minute)
				w.assertCostsEqualTheBill()
			})
		})
	}
}

func TestCostsCountASpotServerThatIsTakenBack(t *testing.T) {
	scenario(t, func(_ *testing.T, w *world) {
		w.pool("workers", "{plans: ["+simulator.Metal+"], markets: [spot], headroom: None}")
		w.start()
		w.deploy("web", 1, "6")
		time.Sleep(59 * time.Minute)
		w.cloud.With(func(s *simulator.State) { s.TakeBack(s.Machines[0]) })
		w.scale("web", 0)
		time.Sleep(2 * time.Hour)
		w.assertCostsEqualTheBill()
	})
}

func TestCostsAreSplitByUse(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		const name = "metered" // The counters are shared by all tests.
		counters := func() (total, idle, failed float64) {
			return counterValue(t, metrics.Cost.WithLabelValues(name, "EUR")),
				counterValue(t, metrics.UnusedCost.WithLabelValues(name, "EUR", "idle")),
				counterValue(t, metrics.UnusedCost.WithLabelValues(name, "EUR", "failed_join"))
		}
		total0, idle0, failed0 := counters()
		w.pool(name, "{headroom: None}")
		w.fates(simulator.NeverJoins)
		w.start()
		w.deploy("web", 1, "6")
		w.await(90*time.Minute, w.running, 1)
		time.Sleep(28 * time.Minute)
		w.scale("web", 0)
		time.Sleep(45 * time.Minute)

		w.assertCostsEqualTheBill()
		saved := w.savedCosts()
		assert.InDelta(t, vdsHour, saved.FailedJoin.InexactFloat64(), 1e-9)
		assert.InDelta(t, vdsHour/2, saved.Idle.InexactFloat64(), vdsHour/30)
		assert.InDelta(t, vdsHour*28/60*6/8, saved.Used.InexactFloat64(), vdsHour/20)
		assert.True(t, saved.Headroom.IsZero())
		total, idle, failed := counters()
		assert.InDeltaSlice(t, []float64{2 * vdsHour, saved.Idle.InexactFloat64(), vdsHour}, []float64{total - total0, idle - idle0, failed - failed0}, 1e-6)
	})
}

func TestCostsCountAFailedDeploymentAsAFailedJoin(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{headroom: None}")
		w.fates(simulator.FailsToDeploy)
		w.start()
		w.deploy("web", 1, "6")
		w.await(20*time.Minute, w.running, 1)
		time.Sleep(6 * time.Minute)
		assert.InDelta(t, vdsHour, w.savedCosts().FailedJoin.InexactFloat64(), 1e-9)
	})
}

func TestCostsCommand(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		costsOf := func(args string) result {
			key := w.env["CHERRY_API_KEY"]
			delete(w.env, "CHERRY_API_KEY")
			defer func() { w.env["CHERRY_API_KEY"] = key }()
			return w.command("", "costs "+args)
		}
		r := costsOf("")
		assert.Equal(t, 1, r.code)
		assert.Contains(t, r.log, "there is no history in kube-system/"+historyName)

		sleepUntilMonthHas(47*time.Hour + 50*time.Minute)
		w.pool("workers", "{minSize: 1, headroom: None}")
		w.pool("base", "{headroom: None}")
		w.existing("workers", func(m *simulator.Machine) { m.Created = time.Now().AddDate(0, 0, -29) })
		w.existing("base", func(m *simulator.Machine) { m.Prepaid = true })
		p := w.start("--max-monthly-spend=500")
		w.deploy("web", 2, "6")
		time.Sleep(20 * time.Minute)
		require.NoError(t, p.stop())
		w.assertCostsEqualTheBill()

		r = costsOf("--days=2")
		assert.Regexp(t, `^These figures were saved at \d\d:\d\d \S+\n$`, r.log)
		for _, want := range []string{
			`2000-01-29 +base +5\.10 EUR .* 5\.10\n`, `2000-01-30 +workers +0\.27 EUR +7\d% `, `The limit is 500\.00 EUR`, `The team has \d+\.\d\d EUR of credit`,
			simulator.VDS + ` +1 +697 +186\.38 EUR +155\.09 EUR +31\.29 EUR`,
		} {
			assert.Regexp(t, want, r.out)
		}

		var report struct {
			Days  []struct{ Pool string }
			Month struct {
				Spent struct{ Amount, Currency string }
			}
		}
		require.NoError(t, json.Unmarshal([]byte(costsOf("-o json").out), &report))
		assert.Len(t, report.Days, 32)
		assert.Equal(t, w.savedCosts().Total.String()+" EUR", report.Month.Spent.Amount+" "+report.Month.Spent.Currency)

		records, err := csv.NewReader(strings.NewReader(costsOf("-o csv --pool=workers").out)).ReadAll()
		require.NoError(t, err)
		require.Len(t, records, 31)
		assert.Equal(t, []string{"2000-01-01", "workers", "EUR", "6.4176"}, records[1][:4])

		for args, message := range map[string]string{"--pool=worker": `did you mean "workers"`, "--days=63": "from 1 to 62", "-o yaml": "table, json or csv"} {
			r = costsOf(args)
			assert.Equal(t, 2, r.code, args)
			assert.Contains(t, r.log, message)
		}
		assert.Contains(t, costsOf("--cluster-name=other").log, `leads to cluster "test", not "other"`)
		time.Sleep(time.Hour)
		assert.Contains(t, costsOf("").log, "is the autoscaler running?")
	})
}

func TestADamagedHistoryIsBuiltAgain(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		_, err := w.admin.CoreV1().ConfigMaps(metav1.NamespaceSystem).Create(w.ctx, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: historyName, Namespace: metav1.NamespaceSystem}, BinaryData: map[string][]byte{"history.json.gz": []byte("?")},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
		assert.Contains(t, w.command("", "costs").log, "is damaged")
		w.pool("workers", "{headroom: None}")
		w.existing("workers", nil)
		w.start()
		w.deploy("web", 2, "6")
		time.Sleep(12 * time.Minute)
		assert.Equal(t, 2, w.running())
		w.assertCostsEqualTheBill()
	})
}

func TestMonthlyLimitStopsPurchasesButNotMinimums(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		sleepUntilMonthHas(10 * time.Hour) // A server now costs about 2.90 until the month ends.
		w.pool("workers", "{headroom: None}")
		p := w.start("--max-monthly-spend=7")
		w.deploy("web", 2, "6")
		time.Sleep(10 * time.Minute)
		assert.Contains(t, w.canBuy("workers"), "True")
		assert.Contains(t, w.events("NearMonthlyLimit"), "would take that to 5.88 EUR", "it warns while it can still buy")
		assert.InDelta(t, 2*vdsHour, p.gauge(t, "month_spend"), 1e-9)
		assert.InDelta(t, 22*vdsHour, p.gauge(t, "month_projected_spend"), 1e-9)
		assert.InDelta(t, 7, p.gauge(t, "month_spend_limit"), 0)

		w.scale("web", 6)
		time.Sleep(20 * time.Minute)
		assert.Equal(t, 3, w.bought())
		assert.Contains(t, w.canBuy("workers"), "False MonthlySpendReached")

		w.pool("base", "{minSize: 1, headroom: None}")
		time.Sleep(2 * time.Hour)
		assert.Equal(t, 4, w.bought())
		assert.Equal(t, 4, w.running())
		assert.Zero(t, w.calls(simulator.DeleteServer))
	})
}

func TestMonthlyLimitOutlastsACrashButNotTheMonth(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		sleepUntilMonthHas(3 * time.Hour)
		w.pool("workers", "{headroom: None}")
		w.flags = append(w.flags, "--max-monthly-spend=0.6")
		p := w.start()
		w.deploy("web", 1, "6")
		time.Sleep(70 * time.Minute)
		w.scale("web", 0)
		time.Sleep(70 * time.Minute)
		require.Zero(t, w.live())

		p.kill()
		w.scale("web", 1)
		w.start()
		sleepUntilMonthHas(time.Minute)
		assert.Equal(t, 1, w.bought(), "only the saved history knows of the two hours")
		assert.Contains(t, w.canBuy("workers"), "False MonthlySpendReached")
		w.await(10*time.Minute, w.running, 1)
	})
}

func TestCreditMetrics(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{minSize: 1, headroom: None}")
		w.existing("", func(m *simulator.Machine) { m.Tags, m.Created = nil, time.Now() }) // It is the team's, and not the cluster's.
		p := w.start()
		time.Sleep(50 * time.Minute)
		const left = 1000 - 2*vdsHour
		assert.InDelta(t, left, p.gauge(t, "credit", "EUR"), 1e-9)
		assert.InDelta(t, left/(2*vdsHour), p.gauge(t, "credit_hours_left"), 1)
		assert.InDelta(t, vdsHour, p.gauge(t, "month_spend"), 1e-9)
	})
}

func TestCostsNeedNoRightToTheTeam(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.cloud.With(func(s *simulator.State) { s.Quirks.NoTeams = true })
		w.pool("workers", "{minSize: 1, headroom: None}")
		w.start()
		time.Sleep(12 * time.Minute)
		w.assertCostsEqualTheBill()
		assert.NotContains(t, w.command("", "costs").out, "credit")
	})
}
