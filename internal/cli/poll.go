package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
)

const (
	// pollPeriod is the shortest time between two looks at Kubernetes.
	pollPeriod = 2 * time.Second
	// cherryPeriod takes little of the rate limit, which a command may share with the autoscaler.
	cherryPeriod = 5 * time.Second
	// stuckAfter gives the autoscaler a few loops to answer a request, before its earlier bad news ends a wait.
	stuckAfter = 30 * time.Second
)

// outcome is what one look has found.
type outcome struct {
	// line is the progress to show.
	line string
	done bool
	// failed ends the wait at once. stuck ends it if it lasts.
	failed, stuck error
}

// poll looks until the wait is over. A look that fails ends the wait only if it is the first.
func (s *session) poll(ctx context.Context, timeout time.Duration, look func(context.Context) (outcome, error)) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	shown := &progress{w: s.log, began: time.Now(), last: "nothing could be read yet"}
	defer shown.end()
	err := s.lookUntilOver(ctx, shown, look)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return codedError{fmt.Errorf("timed out after %s: %s", timeout, shown.last), exitTimeout}
	}
	return err
}

func (s *session) lookUntilOver(ctx context.Context, shown *progress, look func(context.Context) (outcome, error)) error {
	lastFree := time.Now()
	for first := true; ; first = false {
		looked := time.Now()
		var found outcome
		err := s.readPoolObjects(ctx)
		if err == nil {
			found, err = look(ctx)
		}
		switch {
		case err != nil && (first || ctx.Err() != nil):
			return err
		case err != nil:
			found = outcome{line: "cannot look: " + err.Error()}
		case found.done || found.failed != nil:
			return found.failed
		case found.stuck != nil && looked.Sub(lastFree) >= stuckAfter:
			return found.stuck
		}
		if found.stuck == nil {
			lastFree = looked
		}
		shown.update(found.line)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(s.pause(time.Since(looked))):
		}
	}
}

// pause keeps a large fleet from being listed without a break.
func (s *session) pause(look time.Duration) time.Duration {
	if s.Fleet.API != nil {
		return max(cherryPeriod, look)
	}
	return max(pollPeriod, 4*look)
}

// progress rewrites one line on a terminal, and elsewhere prints each change.
type progress struct {
	w     io.Writer
	began time.Time
	last  string
	open  bool
}

func (p *progress) update(line string) {
	line = strings.Map(printable, line)
	stamped := fmt.Sprintf("[%s] %s", time.Since(p.began).Round(time.Second), line)
	if file, ok := p.w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 1 {
			stamped = fmt.Sprintf("%.*s", width-1, stamped)
		}
		fmt.Fprint(p.w, "\r\x1b[K"+stamped)
		p.open = true
	} else if line != p.last {
		fmt.Fprintln(p.w, stamped)
	}
	p.last = line
}

func (p *progress) end() {
	if p.open {
		fmt.Fprintln(p.w)
	}
}
