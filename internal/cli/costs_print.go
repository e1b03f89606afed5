package cli

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"cherry-autoscaler/internal/costs"
)

func (r costReport) print(w io.Writer) {
	if len(r.Days) == 0 {
		fmt.Fprintln(w, "Nothing was spent on these days.")
	} else {
		r.printDays(w)
	}

	m := r.Month
	fmt.Fprintf(w, "\nThe cluster has spent %s in %s. At %s an hour, the month will cost %s.\n", cents(m.Spent), m.Month, cents(m.HourlySpend), cents(m.Projected))
	switch {
	case m.Limit == nil:
	case m.Projected.Amount.GreaterThan(m.Limit.Amount):
		fmt.Fprintf(w, "That is over the limit of %s, so pools buy only up to their minimums.\n", m.Limit)
	default:
		fmt.Fprintf(w, "The limit is %s.\n", m.Limit)
	}
	switch c := r.Credit; {
	case c == nil:
	case c.HoursLeft == nil:
		fmt.Fprintf(w, "The team has %s of credit.\n", cents(c.Remaining))
	default:
		fmt.Fprintf(w, "The team has %s of credit, enough for %s.\n", cents(c.Remaining), plural(int(*c.HoursLeft), "hour"))
	}
	if len(r.MonthlyTerms) > 0 {
		r.printTerms(w)
	}
}

func (r costReport) printDays(w io.Writer) {
	var rows [][]string
	for _, row := range r.Days {
		rows = append(rows, row.cells(row.Day, row.Pool))
	}
	for _, row := range r.Pools {
		rows = append(rows, row.cells("Total", row.Pool))
	}
	if len(r.Pools) > len(r.Totals) {
		for _, row := range r.Totals {
			rows = append(rows, row.cells("Total", "(all)"))
		}
	}
	table(w, "DAY POOL COST USED IDLE HEADROOM FAILED-JOINS PREPAID", rows)
}

func (r costRow) cells(day, pool string) []string {
	used := ""
	if r.UsedShare != nil {
		used = fmt.Sprintf("%.0f%%", 100**r.UsedShare)
	}
	cells := []string{day, pool, cents(r.Cost), used}
	for _, part := range []money{r.Idle, r.Headroom, r.FailedJoins, r.Prepaid} {
		cells = append(cells, part.Amount.StringFixed(2))
	}
	return cells
}

func (r costReport) printTerms(w io.Writer) {
	fmt.Fprintf(w, "\nIn the last %d days, these servers would have cost less on a monthly term. The autoscaler never buys one.\n", costs.TermDays)
	var rows [][]string
	for _, t := range r.MonthlyTerms {
		rows = append(rows, []string{t.Plan, strconv.Itoa(t.Servers), strconv.Itoa(t.Hours), cents(t.HourlyCost), cents(t.TermCost), cents(t.Saving)})
	}
	table(w, "PLAN SERVERS HOURS BY-THE-HOUR BY-THE-MONTH SAVING", rows)
}

func cents(m money) string {
	m.Amount = m.Amount.Round(2)
	return m.String()
}

func (r costReport) records() [][]string {
	records := [][]string{{"day", "pool", "currency", "cost", "prepaid", "used", "idle", "headroom", "failed_joins", "used_share"}}
	for _, row := range r.Days {
		record := []string{row.Day, spreadsheetText(row.Pool), spreadsheetText(row.Cost.Currency)}
		for _, m := range []money{row.Cost, row.Prepaid, row.Used, row.Idle, row.Headroom, row.FailedJoins} {
			record = append(record, m.Amount.String())
		}
		share := ""
		if row.UsedShare != nil {
			share = strconv.FormatFloat(*row.UsedShare, 'f', -1, 64)
		}
		records = append(records, append(record, share))
	}
	return records
}

// spreadsheetText keeps a cell from being run as a formula. An orphan's pool is whatever its tag says.
// Semicolons go too, since some spreadsheets start a new cell at one.
func spreadsheetText(cell string) string {
	cell = strings.ReplaceAll(strings.Map(printable, cell), ";", " ")
	if text := strings.TrimSpace(cell); text != "" && slices.Contains([]byte("=+-@"), text[0]) {
		return "'" + cell
	}
	return cell
}
