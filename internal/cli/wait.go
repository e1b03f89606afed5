package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/fleet"
)

// waitPeriod takes little of the rate limit, which this command may share with the autoscaler.
const waitPeriod = 5 * time.Second

// noTarget makes the command wait until the pool has settled.
const noTarget = -1

func waitCommand(s *session) *cobra.Command {
	var ready int
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "wait POOL",
		Short: "Wait until a pool has N ready nodes, or has settled",
		Long: `Waits until a pool has --ready nodes. Without that flag, waits until it is at its minimum with nothing arriving or leaving.
It exits with 1 as soon as only a person can help, such as when the pool is paused or has stopped buying, and with 3 on a time-out.`,
		Example: `  autoscaler wait workers --ready=3
  autoscaler wait workers --timeout=10m -o json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || ready < noTarget {
				return errors.New("name one pool, as in: autoscaler wait workers --ready=3")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
			defer cancel()
			manager, err := s.start(ctx, true)
			if err != nil {
				return err
			}
			w := &waiter{session: s, manager: manager, name: args[0], target: ready}
			err = w.run(ctx)
			w.progress.end(s.log)
			if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
				err = codedError{fmt.Errorf("timed out after %s: %s", timeout, w.progress.last), exitTimeout}
			}
			if w.last.Name == "" || (err != nil && s.format != formatJSON) {
				return err
			}
			return errors.Join(err, s.show(w.last))
		},
	}
	cmd.Flags().IntVar(&ready, "ready", noTarget, "The number of Ready nodes to wait for.")
	cmd.Flags().Lookup("ready").DefValue = "0"
	cmd.Flags().DurationVar(&timeout, "timeout", time.Hour, "How long to wait.")
	return cmd
}

type waiter struct {
	*session
	manager  *fleet.Manager
	name     string
	target   int
	last     poolStatus
	progress progress
}

func (w *waiter) run(ctx context.Context) error {
	for began := time.Now(); ; {
		looked := time.Now()
		view, err := w.survey(ctx, w.manager)
		switch {
		case err == nil:
			if done, err := w.check(view, began); done {
				return err
			}
		case ctx.Err() != nil:
			return err
		case w.last.Name == "":
			w.progress.last = err.Error()
			return err
		default:
			w.progress.update(w.log, "cannot look: "+err.Error(), began)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(max(waitPeriod, time.Since(looked))):
		}
		_ = w.readPoolObjects(ctx) // The last reading will do for one more round.
	}
}

// check reports whether the wait is over, and if it has failed, why. Otherwise it shows the progress.
func (w *waiter) check(view *capacity.View, began time.Time) (done bool, err error) {
	p, err := findPool(view, w.name)
	if err != nil {
		return true, err
	}
	if p.Broken == notGiven {
		return true, Usage(fmt.Errorf("pool %s: %s", p.Name, notGiven))
	}
	w.last = w.describePool(p, view.Currency)
	if reached(p, w.target) {
		return true, nil
	}
	line, err := outlook(p, goalOf(p, w.target), w.obstacleOf(p))
	if err != nil {
		return true, err
	}
	if p.LastFailure != "" {
		line += "; last failure: " + p.LastFailure
	}
	w.progress.update(w.log, line, began)
	return false, nil
}

// goalOf is the number of Ready nodes to wait for.
func goalOf(p *capacity.Pool, target int) int {
	if target == noTarget {
		return int(p.MinSize)
	}
	return target
}

// reached reports whether a pool has its target of Ready nodes or, with no target, has settled.
func reached(p *capacity.Pool, target int) bool {
	settled := p.Arriving == 0 && !hasLeaving(p)
	return p.Ready >= goalOf(p, target) && (target != noTarget || settled)
}

func hasLeaving(p *capacity.Pool) bool {
	return slices.ContainsFunc(p.Servers, func(s *capacity.Server) bool { return s.Phase.Leaving() })
}

// needsAPerson lists the obstacles that waiting does not clear.
var needsAPerson = []capacity.Reason{capacity.Paused, capacity.PoolDeleting, capacity.JoinFailures, capacity.NotInCatalogue}

// outlook describes a pool's progress towards a goal. It returns an error if the pool cannot get there by itself.
func outlook(p *capacity.Pool, goal int, obstacle capacity.Obstacle) (string, error) {
	line := fmt.Sprintf("pool %s has %d of %d nodes ready, %d on their way", p.Name, p.Ready, goal, p.Arriving)
	short := p.Ready+p.Arriving < goal
	switch {
	case goal > max(int(p.MaxSize), p.Members):
		return "", fmt.Errorf("%s, and its maximum is %d", line, p.MaxSize)
	case short && (p.Broken != "" || slices.Contains(needsAPerson, obstacle.Reason)):
		return "", fmt.Errorf("%s: %s", line, obstacle.Message)
	case short && obstacle.Reason != "":
		line += ": " + obstacle.Message
	case short && p.Members >= int(p.MinSize):
		line += "; it grows only for waiting pods or its minimum"
	case hasLeaving(p):
		line += "; some are leaving"
	}
	return line, nil
}

func (p poolStatus) print(w io.Writer) {
	fmt.Fprintf(w, "Pool %s has %s, at %s an hour.\n", p.Name, plural(p.Ready, "ready node"), p.HourlySpend)
}

// progress rewrites one line on a terminal, and elsewhere prints each change.
type progress struct {
	last string
	open bool
}

func (p *progress) update(w io.Writer, line string, began time.Time) {
	stamped := fmt.Sprintf("[%s] %s", time.Since(began).Round(time.Second), line)
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 1 {
			stamped = fmt.Sprintf("%.*s", width-1, stamped)
		}
		fmt.Fprint(w, "\r\x1b[K"+stamped)
		p.open = true
	} else if line != p.last {
		fmt.Fprintln(w, stamped)
	}
	p.last = line
}

func (p *progress) end(w io.Writer) {
	if p.open {
		fmt.Fprintln(w)
	}
}
