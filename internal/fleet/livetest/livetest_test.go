package livetest_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/fleet/livetest"
	"cherry-autoscaler/internal/simulator"
)

// simulated talks to the simulator in process, so no request can leave.
func simulated(t *testing.T, cloud *simulator.Cloud, in io.Reader, out io.Writer) livetest.Config {
	base, err := cherry.ParseURL("http://127.0.0.1/v1/")
	require.NoError(t, err)
	return livetest.Config{
		Client:  cherry.Config{URL: base, Key: func() string { return simulator.Key }, Transport: cloud},
		Project: simulator.Project, In: in, Out: out, Period: 3 * time.Second,
	}
}

type outcome struct {
	out string
	err error
	// bought is what the run ordered. The project also has a server that is not the run's.
	bought []simulator.Machine
}

// play makes one run on fake time. It is interrupted after the given time, unless that is 0.
func play(t *testing.T, answer string, interruptAfter time.Duration, setUp func(*simulator.State)) (o outcome) {
	synctest.Test(t, func(t *testing.T) {
		cloud := simulator.NewCloud()
		cloud.With(func(s *simulator.State) {
			s.Timing = simulator.Measured
			s.Add(&simulator.Machine{Plan: s.Plan(simulator.VPS), Region: simulator.Lithuania, Tags: map[string]string{"live-test": "another"}})
			setUp(s)
		})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if interruptAfter > 0 {
			time.AfterFunc(interruptAfter, cancel)
		}
		var out strings.Builder
		o.err = livetest.Run(ctx, simulated(t, cloud, strings.NewReader(answer), &out))
		o.out = out.String()
		cloud.With(func(s *simulator.State) {
			assert.True(t, s.Machines[0].Live(), "the other server is left alone")
			assert.LessOrEqual(t, s.Count(simulator.OrderServer), 1)
			for _, m := range s.Machines[1:] {
				assert.EqualValues(t, 1, m.Hours(), "it costs no more than was shown")
				o.bought = append(o.bought, *m)
			}
		})
		for _, secret := range []string{simulator.Key, simulator.Password} {
			assert.NotContains(t, fmt.Sprint(o.out, o.err), secret)
		}
	})
	return o
}

func (o outcome) requireDeleted(t *testing.T) {
	t.Helper()
	require.Len(t, o.bought, 1)
	require.False(t, o.bought[0].Live(), o.out)
}

func (o outcome) answerTo(question livetest.Unknown) string {
	_, rest, _ := strings.Cut(o.out, string(question)+"\n")
	answer, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(answer)
}

func failRoute(route string, fault simulator.Fault) func(*simulator.State) {
	return func(s *simulator.State) {
		s.Fault = func(call simulator.Call) simulator.Fault {
			if call.Route == route {
				return fault
			}
			return simulator.Fault{}
		}
	}
}

func TestNothingIsBoughtWithoutAYes(t *testing.T) {
	for _, answer := range []string{"", "\n", "no\n", "y\n"} {
		o := play(t, answer, 0, func(*simulator.State) {})
		require.ErrorContains(t, o.err, "nothing was bought")
		assert.Contains(t, o.out, "at most 0.0605 EUR")
		assert.Empty(t, o.bought)
	}
}

func TestTheCheapestVPSInStockIsBought(t *testing.T) {
	o := play(t, "yes\n", 0, func(s *simulator.State) {
		soldOut := simulator.NewPlan("sold-out", 1, 1, "0.01", 0, simulator.Lithuania)
		soldOut.Type = "vps"
		small := simulator.NewPlan("small", 1, 1, "0.02", 1, simulator.Amsterdam)
		small.Type = "vps"
		s.Plans = append(s.Plans, soldOut, small, simulator.NewPlan("cheap-metal", 1, 1, "0.01", 1, simulator.Lithuania))
	})
	require.NoError(t, o.err)
	o.requireDeleted(t)
	assert.Equal(t, "small", o.bought[0].Plan.Slug)
	assert.Contains(t, o.out, "at most 0.02 EUR")
}

func TestTheReportFollowsTheAPI(t *testing.T) {
	plain := play(t, "yes\n", 0, func(*simulator.State) {})
	odd := play(t, "yes\n", 0, func(s *simulator.State) {
		s.Quirks = simulator.Quirks{ListLag: 3 * time.Minute, Linger: 90 * time.Second, PageLimit: 2, NoTotal: true, OwnHostnames: true, LooseJSON: true, MergeTags: true}
	})
	for _, o := range []outcome{plain, odd} {
		require.NoError(t, o.err)
		o.requireDeleted(t)
		assert.Contains(t, o.answerTo(livetest.Billing), "counted 1 hours")
		assert.Contains(t, o.answerTo(livetest.EarlyDelete), "Not seen")
	}
	for question, want := range map[livetest.Unknown][2]string{
		livetest.ListingLag: {`listed after \d+s`, `listed after 3m`},
		livetest.Paging:     {`plans gave 5 on the first page, by rising id, with a total of 5`, `plans gave 2 on the first page, by rising id, with no total`},
		livetest.Lingering:  {`^No:`, `^Yes, for 1m`},
		livetest.Tags:       {`^It replaces them`, `^It adds to them`},
		livetest.Hostname:   {`^Yes`, `^No:.*model-thrush`},
	} {
		assert.Regexp(t, want[0], plain.answerTo(question))
		assert.Regexp(t, want[1], odd.answerTo(question))
	}
}

func TestTheReportHasEveryUnknownOfTheDocs(t *testing.T) {
	page, err := os.ReadFile("../../../docs/explanation/safety.md")
	require.NoError(t, err)
	_, table, found := strings.Cut(string(page), "| Unknown | What is done |\n|---|---|\n")
	require.True(t, found)
	table, _, _ = strings.Cut(table, "\n\n")
	o := play(t, "yes\n", 0, func(*simulator.State) {})
	for row := range strings.Lines(table) {
		question := strings.TrimSpace(strings.Split(row, "|")[1])
		assert.NotEmpty(t, o.answerTo(livetest.Unknown(question)), "add to report.go: %s", question)
	}
}

func TestTheServerIsAlwaysDeleted(t *testing.T) {
	fate := func(f simulator.Fate) func(*simulator.State) {
		return func(s *simulator.State) { s.Fate = func(*simulator.Machine) simulator.Fate { return f } }
	}
	for name, c := range map[string]struct {
		setUp          func(*simulator.State)
		interruptAfter time.Duration
		want           string
	}{
		"the order's reply is lost":   {setUp: failRoute(simulator.OrderServer, simulator.Fault{Lost: true, After: true}), want: "no clear answer"},
		"the delete's reply is lost":  {setUp: failRoute(simulator.DeleteServer, simulator.Fault{Lost: true, After: true}), want: "is deleted"},
		"the deployment fails":        {setUp: fate(simulator.FailsToDeploy), want: "its delete was accepted"},
		"it stays pending":            {setUp: fate(simulator.StaysPending), want: "follow server"},
		"listings fail":               {setUp: failRoute(simulator.ListServers, simulator.Fault{Status: http.StatusInternalServerError}), want: "was not listed within"},
		"tags are refused":            {setUp: failRoute(simulator.TagServer, simulator.Fault{Status: http.StatusBadRequest}), want: "The update failed"},
		"Ctrl-C during the order":     {setUp: func(*simulator.State) {}, interruptAfter: 5 * time.Second, want: "is deleted"},
		"Ctrl-C, and no early delete": {setUp: func(s *simulator.State) { s.Quirks.NoEarlyDelete = true }, interruptAfter: 30 * time.Second, want: "No: DELETE"},
		"Ctrl-C, and a 404 for a server that is too new": {
			setUp: func(s *simulator.State) {
				s.Quirks.GetLag = time.Minute
				began := time.Now()
				s.Fault = func(call simulator.Call) simulator.Fault {
					if call.Route == simulator.DeleteServer && time.Since(began) < time.Minute {
						return simulator.Fault{Status: http.StatusNotFound}
					}
					return simulator.Fault{}
				}
			},
			interruptAfter: 15 * time.Second, want: "is deleted",
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := play(t, "yes\n", c.interruptAfter, c.setUp)
			o.requireDeleted(t)
			assert.Contains(t, fmt.Sprint(o.out, o.err), c.want)
		})
	}
}

func TestAFalse404IsNotTakenForADelete(t *testing.T) {
	o := play(t, "yes\n", 0, func(s *simulator.State) {
		var until time.Time
		s.Fault = func(call simulator.Call) simulator.Fault {
			if call.Route == simulator.DeleteServer && until.IsZero() {
				until = time.Now().Add(time.Minute)
			}
			if call.Route != simulator.ListServers && time.Now().Before(until) {
				return simulator.Fault{Status: http.StatusNotFound}
			}
			return simulator.Fault{}
		}
	})
	o.requireDeleted(t)
}

func TestAServerThatCannotBeDeletedIsNamed(t *testing.T) {
	o := play(t, "yes\n", 0, failRoute(simulator.DeleteServer, simulator.Fault{Status: http.StatusForbidden}))
	require.Len(t, o.bought, 1)
	assert.ErrorContains(t, o.err, fmt.Sprintf("SERVER %d (%s) MAY STILL BE BILLED", o.bought[0].ID, o.bought[0].Hostname))
}

func TestARefusedOrderIsReported(t *testing.T) {
	o := play(t, "yes\n", 0, failRoute(simulator.OrderServer, simulator.Fault{Status: http.StatusPaymentRequired, Message: "Low balance"}))
	require.Error(t, o.err)
	assert.Empty(t, o.bought)
	assert.Contains(t, o.answerTo(livetest.Refusals), "402 Payment Required: Low balance")
}
