package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cherry-autoscaler/internal/costs"
	"cherry-autoscaler/internal/history"
)

var costsNow = time.Date(2026, 6, 29, 0, 59, 0, 0, time.UTC)

// pastCosts has an hourly server that has run all June, and a prepaid one. Their last two hours were observed.
func pastCosts() *history.History {
	amount := func(text string) decimal.NullDecimal { return decimal.NewNullDecimal(decimal.RequireFromString(text)) }
	june := time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)
	h := history.New()
	h.Cluster, h.SavedAt, h.MonthlyLimit = "prod", costsNow, amount("700")
	h.Credit = history.Credit{Remaining: amount("60"), Currency: "EUR", ReadAt: costsNow}
	for at := costsNow.Add(-119 * time.Minute); !at.After(costsNow); at = at.Add(time.Minute) {
		h.Costs.Charge([]costs.Server{
			{ID: 1, Pool: "web", Plan: "p", Hourly: amount("0.6"), Monthly: amount("348"), Created: june, Use: costs.Working, Used: 0.75},
			{ID: 2, Pool: "db", Plan: "p", Prepaid: true, Monthly: amount("438"), Created: june, Use: costs.Idle},
		}, "EUR", at)
	}
	return h
}

func shownCosts(t *testing.T, f costFilter, format string) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, (&session{format: format, out: &out}).show(f.report(pastCosts(), costsNow)))
	return out.String()
}

func TestCostsTable(t *testing.T) {
	assert.Equal(t, `DAY         POOL   COST       USED  IDLE  HEADROOM  FAILED-JOINS  PREPAID
2026-06-28  db     14.40 EUR  0%    0.60  0.00      0.00          14.40
2026-06-28  web    14.40 EUR  75%   0.00  0.00      0.00          0.00
2026-06-29  db     0.60 EUR   0%    0.59  0.00      0.00          0.60
2026-06-29  web    0.60 EUR   75%   0.00  0.00      0.00          0.00
Total       db     15.00 EUR  0%    1.19  0.00      0.00          15.00
Total       web    15.00 EUR  75%   0.00  0.00      0.00          0.00
Total       (all)  30.00 EUR  38%   1.19  0.00      0.00          15.00

The cluster has spent 807.60 EUR in 2026-06. At 1.20 EUR an hour, the month will cost 865.20 EUR.
That is over the limit of 700.00 EUR, so pools buy only up to their minimums.
The team has 60.00 EUR of credit, enough for 100 hours.

In the last 30 days, these servers would have cost less on a monthly term. The autoscaler never buys one.
PLAN  SERVERS  HOURS  BY-THE-HOUR  BY-THE-MONTH  SAVING
p     1        673    403.80 EUR   348.00 EUR    55.80 EUR
`, shownCosts(t, costFilter{days: 2}, formatTable))
}

func TestCostsCSV(t *testing.T) {
	assert.Equal(t, `day,pool,currency,cost,prepaid,used,idle,headroom,failed_joins,used_share
2026-06-27,web,EUR,14.4,0,0,0,0,0,
2026-06-28,web,EUR,14.4,0,0.45,0,0,0,0.75
2026-06-29,web,EUR,0.6,0,0.4425,0,0,0,0.75
`, shownCosts(t, costFilter{days: 3, pool: "web"}, formatCSV))
}

func TestCostsJSON(t *testing.T) {
	var got map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(shownCosts(t, costFilter{days: 1, pool: "web"}, formatJSON)), &got))
	euros := strings.NewReplacer("<", `{"currency":"EUR","amount":"`, ">", `"}`).Replace
	for field, want := range map[string]string{
		"days":         `[{"day":"2026-06-29","pool":"web","cost":<0.6>,"prepaid":<0>,"used":<0.4425>,"idle":<0>,"headroom":<0>,"failedJoins":<0>,"usedShare":0.75}]`,
		"month":        `{"month":"2026-06","spent":<807.6>,"hourlySpend":<1.2>,"projected":<865.2>,"limit":<700>}`,
		"credit":       `{"remaining":<60>,"hoursLeft":100,"readAt":"2026-06-29T00:59:00Z"}`,
		"monthlyTerms": `[{"plan":"p","servers":1,"hours":673,"breakEvenHours":581,"costByTheHour":<403.8>,"costByTheMonth":<348>,"saving":<55.8>}]`,
	} {
		assert.JSONEq(t, euros(want), string(got[field]), field)
	}
}

func TestSpreadsheetText(t *testing.T) {
	for cell, want := range map[string]string{
		"web": "web", "": "", "a-b": "a-b", "=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@a": "'@a", "\t=1": "' =1", "a;=1": "a =1",
	} {
		assert.Equal(t, want, spreadsheetText(cell))
	}
}

func TestCostWarnings(t *testing.T) {
	h := pastCosts()
	assert.Empty(t, costWarnings(h, costsNow.Add(10*time.Minute)))
	h.Costs.Charge([]costs.Server{{ID: 3}}, "EUR", costsNow)
	assert.Equal(t, []string{
		"the history was last saved at 2026-06-29T00:59:00Z, and later costs are missing; is the autoscaler running?",
		"the costs leave out 1 server with no known price",
	}, costWarnings(h, costsNow.Add(time.Hour)))
}
