package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shopspring/decimal"
	"github.com/spf13/cobra"

	"cherry-autoscaler/internal/costs"
	"cherry-autoscaler/internal/history"
	"cherry-autoscaler/internal/pool"
)

// staleHistory is three missed saves.
const staleHistory = 15 * time.Minute

type costFilter struct {
	pool string
	days int
}

func costsCommand(s *session) *cobra.Command {
	s.clusterOnly, s.acceptsCSV = true, true
	var f costFilter
	cmd := &cobra.Command{
		Use:   "costs",
		Short: "Show what the servers have cost, by day and pool",
		Long: `Shows the history that the autoscaler saves every five minutes. It needs no API key.
Each started hour counts on the UTC day in which it starts. Prepaid servers count by the hour, at 1/730 of their monthly price.
USED is the share that pods requested. IDLE, HEADROOM and FAILED-JOINS are the parts of the cost that served no pod.
The month, the credit and the advice on monthly terms are for the whole cluster. CSV has only the days.`,
		Example: `  autoscaler costs --days=7
  autoscaler costs --pool=workers -o csv`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if f.days < 1 || f.days > costs.Days {
				return Usage(fmt.Errorf("--days: %d must be from 1 to %d", f.days, costs.Days))
			}
			h, err := s.readHistory(cmd.Context())
			if err != nil {
				return err
			}
			now := time.Now()
			if err := f.checkPool(h, now); err != nil {
				return err
			}
			for _, warning := range costWarnings(h, now) {
				fmt.Fprintln(s.log, "Warning:", warning)
			}
			if s.format == formatTable {
				fmt.Fprintf(s.log, "These figures were saved at %s.\n", clockTime(h.SavedAt, now))
			}
			return s.show(f.report(h, now))
		},
	}
	cmd.Flags().StringVar(&f.pool, "pool", "", "Only this pool's days.")
	cmd.Flags().IntVar(&f.days, "days", costs.Days, "How many days to show, today included.")
	return cmd
}

// readHistory reads one ConfigMap and nothing else, so that the right to get it is enough.
func (s *session) readHistory(ctx context.Context) (*history.History, error) {
	s.offline = true
	if err := s.open(); err != nil {
		return nil, Usage(err)
	}
	kube, _, err := s.Connect()
	if err != nil {
		return nil, err
	}
	h, err := history.NewStore(kube, s.Fleet.Namespace, s.Fleet.HistoryName()).Read(ctx)
	switch {
	case err != nil:
		return nil, err
	case h.SavedAt.IsZero():
		return nil, fmt.Errorf("there is no history in %s/%s: the autoscaler saves it within five minutes of its start; check --namespace and --order-record-name",
			s.Fleet.Namespace, s.Fleet.HistoryName())
	case s.Fleet.Cluster != "" && h.Cluster != s.Fleet.Cluster:
		return nil, fmt.Errorf("the kubeconfig leads to cluster %q, not %q", h.Cluster, s.Fleet.Cluster)
	}
	return h, nil
}

func (f costFilter) checkPool(h *history.History, now time.Time) error {
	names := slices.Collect(maps.Keys(h.Demand))
	for _, e := range h.Costs.Entries(costs.Days, now) {
		names = append(names, e.Pool)
	}
	if f.pool == "" || slices.Contains(names, f.pool) {
		return nil
	}
	slices.Sort(names)
	return Usage(fmt.Errorf("the history has no pool %q%s", f.pool, pool.Suggest(f.pool, slices.Compact(names))))
}

func costWarnings(h *history.History, now time.Time) (warnings []string) {
	if now.Sub(h.SavedAt) > staleHistory {
		warnings = append(warnings, fmt.Sprintf("the history was last saved at %s, and later costs are missing; is the autoscaler running?",
			h.SavedAt.UTC().Format(time.RFC3339)))
	}
	if h.Costs.Unpriced > 0 {
		warnings = append(warnings, fmt.Sprintf("the costs leave out %s with no known price", plural(h.Costs.Unpriced, "server")))
	}
	return warnings
}

type costReport struct {
	Cluster string    `json:"cluster"`
	SavedAt time.Time `json:"savedAt"`
	Days    []costRow `json:"days"`
	// Pools sums those days.
	Pools []costRow `json:"pools"`
	// Totals has one row for each currency.
	Totals       []costRow    `json:"totals"`
	Month        monthCost    `json:"month"`
	Credit       *creditLeft  `json:"credit"`
	MonthlyTerms []termAdvice `json:"monthlyTerms"`
}

type costRow struct {
	Day string `json:"day,omitempty"`
	// Pool is empty in a total, and for servers whose tags name no pool.
	Pool        string   `json:"pool,omitempty"`
	Cost        money    `json:"cost"`
	Prepaid     money    `json:"prepaid"`
	Used        money    `json:"used"`
	Idle        money    `json:"idle"`
	Headroom    money    `json:"headroom"`
	FailedJoins money    `json:"failedJoins"`
	UsedShare   *float64 `json:"usedShare"`
}

type monthCost struct {
	Month       string `json:"month"`
	Spent       money  `json:"spent"`
	HourlySpend money  `json:"hourlySpend"`
	Projected   money  `json:"projected"`
	Limit       *money `json:"limit"`
}

type creditLeft struct {
	Remaining money     `json:"remaining"`
	HoursLeft *float64  `json:"hoursLeft"`
	ReadAt    time.Time `json:"readAt"`
}

type termAdvice struct {
	Plan           string `json:"plan"`
	Servers        int    `json:"servers"`
	Hours          int    `json:"hours"`
	BreakEvenHours int    `json:"breakEvenHours"`
	HourlyCost     money  `json:"costByTheHour"`
	TermCost       money  `json:"costByTheMonth"`
	Saving         money  `json:"saving"`
}

func (f costFilter) report(h *history.History, now time.Time) costReport {
	book := &h.Costs
	amount := func(d decimal.Decimal) money { return money{d, book.Currency} }
	entries := slices.DeleteFunc(book.Entries(f.days, now), func(e costs.Entry) bool { return f.pool != "" && e.Pool != f.pool })
	r := costReport{
		Cluster: h.Cluster, SavedAt: h.SavedAt.UTC(), Days: costRows(entries), MonthlyTerms: []termAdvice{},
		Pools: costRows(costs.ByPool(entries)), Totals: costRows(costs.ByCurrency(entries)),
		Month: monthCost{
			Month: now.UTC().Format("2006-01"), Spent: amount(book.Month(now)), HourlySpend: amount(book.HourlySpend()),
			Projected: amount(book.SavedProjection(now)), Limit: moneyOf(h.MonthlyLimit, book.Currency),
		},
	}
	if c := h.Credit; c.Remaining.Valid {
		r.Credit = &creditLeft{money{c.Remaining.Decimal, c.Currency}, floatOf(c.HoursLeft(book.HourlyFromCredit())), c.ReadAt.UTC()}
	}
	for _, t := range book.Terms(now) {
		r.MonthlyTerms = append(r.MonthlyTerms, termAdvice{t.Plan, t.Servers, t.Hours, t.BreakEvenHours, amount(t.HourlyCost), amount(t.TermCost), amount(t.Saving)})
	}
	return r
}

func costRows(entries []costs.Entry) []costRow {
	rows := []costRow{}
	for _, e := range entries {
		amount := func(d decimal.Decimal) money { return money{d, e.Currency} }
		row := costRow{
			Pool: e.Pool, Cost: amount(e.Total), Prepaid: amount(e.Prepaid), Used: amount(e.Used), Idle: amount(e.Idle),
			Headroom: amount(e.Headroom), FailedJoins: amount(e.FailedJoin), UsedShare: floatOf(e.UsedShare()),
		}
		if !e.Day.IsZero() {
			row.Day = e.Day.Format(time.DateOnly)
		}
		rows = append(rows, row)
	}
	return rows
}

func floatOf(d decimal.NullDecimal) *float64 {
	if !d.Valid {
		return nil
	}
	return new(d.Decimal.InexactFloat64())
}
