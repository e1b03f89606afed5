package livetest

import (
	"cmp"
	"fmt"
	"strings"

	"cherry-autoscaler/internal/cherry"
)

// Unknown is a question about the API, in the words of docs/explanation/safety.md.
type Unknown string

// The unknowns that a run can answer.
const (
	ListingLag  Unknown = "How long listings lag behind an order"
	Paging      Unknown = "Page size, sort order, and whether a total is sent"
	Refusals    Unknown = "How a stock-out or low balance is refused, or whether the order just stays pending"
	EarlyDelete Unknown = "Whether a deploying or failed server can be deleted"
	Lingering   Unknown = "Whether a deleted server lingers in listings"
	Hostname    Unknown = "Whether the host name is honoured"
	Billing     Unknown = "Whether hours are billed whole, from creation"
	Tags        Unknown = "Whether an update replaces a server's tags or adds to them"
)

// unknowns is the report's order. Where a run is not expected to find an answer, it says why.
var unknowns = []struct {
	question Unknown
	whyNot   string
}{
	{ListingLag, ""},
	{"Whether an order that got a 429 can have been placed", "it takes going over the rate limit while ordering"},
	{Paging, ""},
	{Refusals, "an order for a sold-out plan could buy a second server"},
	{EarlyDelete, "to try it, run again and press Ctrl-C while the server deploys"},
	{Lingering, ""},
	{Hostname, ""},
	{Tags, ""},
	{"The form of a spot notice", "it takes a spot server that Cherry wants back"},
	{Billing, ""},
	{"What deleting a prepaid server forfeits", "it would cost a month"},
	{"Whether `cores` is per socket, and whether GB is decimal", "it takes a node that has joined, on a plan with two sockets"},
}

// answer adds a sentence to an answer.
func (r *run) answer(question Unknown, sentence string) {
	r.answers[question] = strings.TrimSpace(r.answers[question] + " " + sentence)
}

func (r *run) report() {
	for _, listing := range []string{"plans", "servers"} {
		if first, seen := r.replies.firstPages[listing]; seen {
			r.answer(Paging, fmt.Sprintf("Asking for %d %s gave %s.", cherry.PageSize, listing, first))
		}
	}
	if hours := r.replies.billedHours; hours.Valid {
		r.answer(Billing, fmt.Sprintf("Within its first hour, the server's bill counted %s hours. The invoice has the last word.", hours.Decimal))
	}

	fmt.Fprintln(r.Out, "\nWhat held for each unknown of docs/explanation/safety.md:")
	for _, unknown := range unknowns {
		notSeen := "Not seen: " + cmp.Or(unknown.whyNot, "the run did not get that far, or the API did not say") + "."
		fmt.Fprintf(r.Out, "\n%s\n    %s\n", unknown.question, cmp.Or(r.answers[unknown.question], notSeen))
	}
}
