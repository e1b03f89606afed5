package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"cherry-autoscaler/api/v1alpha1"
)

func (f *fleetStatus) print(w io.Writer) {
	fmt.Fprintf(w, "Cluster %s, project %d: %s an hour. Team credit: %s", f.Cluster, f.Project, f.HourlySpend, f.Credit)
	if !f.CreditReadAt.IsZero() {
		fmt.Fprint(w, " at ", clockTime(f.CreditReadAt, time.Now()))
	}
	fmt.Fprintln(w, ".")
	if f.Source == sourceKubernetes {
		fmt.Fprintf(w, "Read from Kubernetes. The autoscaler was last seen running at %s.\n", clockTime(f.SeenAt, time.Now()))
	}
	printPools(w, f.Pools)
	if f.Source == sourceKubernetes && len(f.Servers) == 0 {
		fmt.Fprintln(w, "\nNo pool has a CherryServer.")
	}
	if len(f.Servers) > 0 {
		fmt.Fprintln(w)
		f.Servers.print(w)
		f.Servers.printIdle(w)
	}
	if len(f.Orphans) > 0 {
		fmt.Fprintf(w, "\nOrphans, at %s an hour. No pool known here has them; `cleanup --orphans` deletes them.\n", f.OrphanHourlySpend)
		f.Orphans.print(w)
	}
}

// printPools uses kubectl's names for the columns that kubectl has too.
func printPools(w io.Writer, pools []poolStatus) {
	if len(pools) == 0 {
		return
	}
	var rows [][]string
	var notes []string
	for _, p := range pools {
		state := "can buy"
		if p.Reason != "" {
			state = p.Reason + ": " + p.Message
		}
		var stale string
		if p.Stale != nil {
			stale = strconv.Itoa(*p.Stale)
		}
		rows = append(rows, []string{
			p.Name, strconv.Itoa(p.MinSize), strconv.Itoa(p.MaxSize), strconv.Itoa(p.Ready), strconv.Itoa(p.Deploying), stale, p.HourlySpend, state,
		})
		for _, note := range p.notes() {
			notes = append(notes, strings.Map(printable, "Pool "+p.Name+": "+note+"."))
		}
	}
	fmt.Fprintln(w)
	table(w, "POOL MIN MAX NODES DEPLOYING STALE SPEND/H STATE", rows)
	if len(notes) > 0 {
		fmt.Fprintf(w, "\n%s\n", strings.Join(notes, "\n"))
	}
}

// noRoom is the headroom of a pool that wants none, which is not worth a line.
const noRoom = "0.00"

// notes are what a pool's row has no room for.
func (p poolStatus) notes() []string {
	var notes []string
	for _, c := range p.Conditions {
		if c.Status == metav1.ConditionFalse && c.Message != p.Message {
			notes = append(notes, c.Reason+": "+c.Message)
		}
	}
	if p.LastFailure != "" && !strings.Contains(p.Message, p.LastFailure) {
		notes = append(notes, "last failure: "+p.LastFailure)
	}
	if p.Rollout != nil {
		rollout := *p.Rollout
		if slices.ContainsFunc(notes, func(note string) bool { return strings.Contains(note, rollout.Stopped) }) {
			rollout.Stopped = "" // A condition has said it.
		}
		notes = append(notes, describeRollout(&rollout))
	}
	if h := p.Headroom; h != nil && h.Level != string(v1alpha1.HeadroomNone) && (h.Wanted != noRoom || h.Forecast != "") {
		note := fmt.Sprintf("headroom %s wants free room for %s servers, and has %s", h.Level, h.Wanted, h.Held)
		if h.Forecast != "" {
			note += fmt.Sprintf("; demand is forecast at %s servers", h.Forecast)
		}
		notes = append(notes, note)
	}
	return notes
}

func describeRollout(r *v1alpha1.RolloutStatus) string {
	text := fmt.Sprintf("%s to replace, %d in progress, at most %d at once", plural(r.Remaining, "server"), r.InProgress, r.Budget)
	if r.Blocked > 0 {
		text += fmt.Sprintf(", %d blocked", r.Blocked)
	}
	if r.Skipped > 0 {
		text += fmt.Sprintf("; %d skipped", r.Skipped)
	}
	if r.Stopped != "" {
		text += "; stopped: " + r.Stopped
	}
	return text
}

func (l serverList) print(w io.Writer) {
	var rows [][]string
	for _, s := range l {
		var age, drifted string
		if s.Created != nil {
			age = duration.HumanDuration(time.Since(s.Created.Time))
		}
		if c := meta.FindStatusCondition(s.Conditions, v1alpha1.ConditionDrifted); c != nil {
			drifted = string(c.Status)
		}
		rows = append(rows, []string{idOf(s.ServerStatus), s.Pool, s.Plan, s.Region, s.Market, s.Phase, s.Node, drifted, s.HourlyPrice, stampOf(s.PaidUntil), age, s.Reason})
	}
	table(w, "ID POOL PLAN REGION MARKET PHASE NODE DRIFTED PRICE/H PAID-UNTIL AGE REASON", rows)
}

func (l serverList) printIdle(w io.Writer) {
	var rows [][]string
	for _, s := range l {
		if s.Idle != nil {
			rows = append(rows, []string{idOf(s.ServerStatus), s.Pool, s.Node, s.Idle.Reason, cmp.Or(stampOf(s.Idle.LeavesAt), "not while that holds")})
		}
	}
	if len(rows) > 0 {
		fmt.Fprintln(w, "\nIdle servers:")
		table(w, "ID POOL NODE STAYS-FOR LEAVES", rows)
	}
}

func idOf(s v1alpha1.ServerStatus) string {
	if s.ID == 0 {
		return ""
	}
	return strconv.Itoa(s.ID)
}

func stampOf(t *metav1.Time) string {
	if t == nil {
		return ""
	}
	return clockTime(t.Time, time.Now())
}

// clockTime gives a time in the zone of now, with that zone's name. One that is far from now gets its date too.
func clockTime(t, now time.Time) string {
	if t.Sub(now).Abs() > 12*time.Hour {
		return t.In(now.Location()).Format("2006-01-02 15:04 MST")
	}
	return t.In(now.Location()).Format("15:04 MST")
}
