package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"cherry-autoscaler/api/v1alpha1"
)

type replace struct {
	*session
	pool                      string
	named                     []string
	cancel, yes, dryRun, wait bool
	timeout                   time.Duration
}

func replaceCommand(s *session) *cobra.Command {
	s.clusterOnly = true
	r := &replace{session: s}
	cmd := &cobra.Command{
		Use:   "replace [SERVER...]",
		Short: "Replace some servers or a whole pool, with the new ones first",
		Long: `Asks the running autoscaler to replace servers, and shows its progress until they are gone. It needs no key.
Name a server by its node, its CherryServer, its host name or its id.
Prepaid and control-plane servers are never replaced.

A named server gives up its local volumes. If it has no Ready node, it is deleted with all that is on it.
With --pool nothing is given up: such servers are skipped and listed.
It exits with 1 when only a person can help, and with 3 on a time-out. The request stands until you cancel it.`,
		Example: `  autoscaler replace k8s-prod-workers-x7k2m9qa
  autoscaler replace --pool=workers
  autoscaler replace --pool=workers --cancel`,
		Args: func(cmd *cobra.Command, args []string) error {
			if (len(args) > 0) == cmd.Flags().Changed("pool") || (len(args) == 0 && r.pool == "") {
				return errors.New("name servers or one pool, as in `autoscaler replace NODE` or `autoscaler replace --pool=workers`")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			r.named = args
			return r.run(cmd.Context())
		},
	}
	fs := cmd.Flags()
	fs.StringVar(&r.pool, "pool", "", "Replace all servers that this pool has now.")
	fs.BoolVar(&r.cancel, "cancel", false, "Take the request back.")
	fs.BoolVarP(&r.yes, "yes", "y", false, "Do not ask.")
	fs.BoolVar(&r.dryRun, "dry-run", false, "Only list.")
	fs.BoolVar(&r.wait, "wait", true, "Show progress until the servers are gone.")
	fs.DurationVar(&r.timeout, "timeout", rolloutTimeout, "How long to wait.")
	return cmd
}

// What has become of a server in a replaceReport.
const (
	stateSelected  = "Selected"
	stateRequested = "Requested"
	stateCancelled = "Cancelled"
	stateSkipped   = "Skipped"
	stateGone      = "Gone"
)

type replaceRow struct {
	Name    string `json:"name"`
	ID      int    `json:"id,omitempty"`
	Pool    string `json:"pool,omitempty"`
	State   string `json:"state"`
	Message string `json:"message,omitempty"`

	key string
}

type replaceReport struct {
	DryRun  bool         `json:"dryRun,omitempty"`
	Servers []replaceRow `json:"servers"`
}

func (r *replaceReport) add(c candidate, state, message string) {
	r.Servers = append(r.Servers, replaceRow{Name: c.label(), ID: c.status.ID, Pool: c.status.Pool, State: state, Message: message, key: c.key()})
}

func (r *replaceReport) print(w io.Writer) {
	if len(r.Servers) == 0 {
		fmt.Fprintln(w, "There is nothing to do.")
		return
	}
	var rows [][]string
	for _, s := range r.Servers {
		rows = append(rows, []string{s.Name, idOf(v1alpha1.ServerStatus{ID: s.ID}), s.Pool, s.State, s.Message})
	}
	table(w, "SERVER ID POOL STATE MESSAGE", rows)
	if r.DryRun {
		fmt.Fprintln(w, "This was a dry run. Nothing was changed.")
	}
}

func (r *replace) run(ctx context.Context) error {
	if err := r.reach(ctx, true); err != nil {
		return err
	}
	if r.cancel {
		return r.takeBack(ctx)
	}
	targets, report, err := r.choose(ctx)
	if err != nil {
		return err
	}
	if r.dryRun || len(targets) == 0 {
		return r.show(report)
	}
	if len(r.named) > 0 && !r.yes {
		report.print(r.log)
		question := fmt.Sprintf("Replace %s of cluster %s, and lose the data on them?", plural(len(targets), "server"), r.Fleet.Cluster)
		if !r.confirm(ctx, question) {
			return errors.New("nothing was asked for; answer yes, or pass --yes")
		}
	}
	if err := r.request(ctx, targets); err != nil {
		return err
	}
	report.markRequested()
	if r.wait {
		err = r.follow(ctx, targets, report)
	}
	return errors.Join(err, r.show(report))
}

func (r *replaceReport) markRequested() {
	for i := range r.Servers {
		if r.Servers[i].State == stateSelected {
			r.Servers[i].State = stateRequested
		}
	}
}

// choose returns the servers to ask for, and a report that also has those left out.
func (r *replace) choose(ctx context.Context) ([]candidate, *replaceReport, error) {
	// Objects that nobody keeps up could make the question untrue.
	if err := r.checkRunning(ctx, r.pool); err != nil {
		return nil, nil, err
	}
	servers, err := r.candidates(ctx, r.pool)
	if err == nil && len(r.named) > 0 {
		servers, err = r.onlyNamed(servers)
	}
	if err != nil {
		return nil, nil, err
	}
	report := &replaceReport{DryRun: r.dryRun, Servers: []replaceRow{}}
	var targets []candidate
	var refusals []error
	for _, c := range servers {
		switch why := r.reasonToLeave(c); {
		case why == "":
			targets = append(targets, c)
			report.add(c, stateSelected, r.consequence(c))
		case r.pool == "":
			refusals = append(refusals, fmt.Errorf("%s is never replaced: %s", c.label(), why))
		default:
			report.add(c, stateSkipped, why)
		}
	}
	return targets, report, errors.Join(refusals...)
}

// onlyNamed finds the named servers. It says what to type if a pool was named in their place.
func (r *replace) onlyNamed(servers []candidate) ([]candidate, error) {
	found, err := findNamed(servers, r.named)
	if err != nil && len(r.named) == 1 && slices.Contains(r.poolNames(), r.named[0]) {
		err = Usage(fmt.Errorf("there is no server %q; for the pool, pass --pool=%[1]s", r.named[0]))
	}
	return found, err
}

func (r *replace) reasonToLeave(c candidate) string {
	switch {
	case r.pool == "" || c.protection() != "":
		return c.protection()
	case c.status.Pool == "":
		return "nothing in Kubernetes says which pool it is in; name it, or label it pool=" + r.pool
	case phaseOf(c.status).Arriving():
		return "it is new, and still on its way"
	}
	return ""
}

// consequence says what a request gives up.
func (r *replace) consequence(c candidate) string {
	switch {
	case r.pool != "":
		return ""
	case c.isSilent():
		return "it has no Ready node in a pool, so it is deleted without a drain, with all that is on it"
	case c.status.Pool == "":
		return "if it is a server of a pool, it is drained and deleted, and its local volumes are given up"
	}
	return "it is drained and deleted, and its local volumes are given up"
}

// takeBack works whether or not the autoscaler runs, so it trusts no status.
func (r *replace) takeBack(ctx context.Context) error {
	if r.pool != "" && !slices.Contains(r.poolNames(), r.pool) {
		return noSuchPool(r.pool, r.poolNames())
	}
	servers, err := r.everyCandidate(ctx)
	if err == nil && len(r.named) > 0 {
		servers, err = r.onlyNamed(servers)
	}
	if err != nil {
		return err
	}
	servers = slices.DeleteFunc(servers, func(c candidate) bool { return !c.isAsked() || (r.pool != "" && c.status.Pool != r.pool) })
	report := &replaceReport{DryRun: r.dryRun, Servers: []replaceRow{}}
	for _, c := range servers {
		switch {
		case r.dryRun:
			report.add(c, stateSelected, "")
		case c.stage() == v1alpha1.StageDraining:
			report.add(c, stateCancelled, "its drain has begun, so it may still go")
		default:
			report.add(c, stateCancelled, "")
		}
	}
	if !r.dryRun {
		if err := r.withdraw(ctx, servers); err != nil {
			return err
		}
	}
	return r.show(report)
}

// everyCandidate lists the servers with both places where a request may stand.
func (r *replace) everyCandidate(ctx context.Context) ([]candidate, error) {
	objects, err := r.listServerObjects(ctx, r.pool)
	if errors.Is(err, errNoMirror) || (err == nil && len(objects) == 0) {
		return r.nodeCandidates(ctx, r.pool)
	}
	if err != nil {
		return nil, err
	}
	servers := objectCandidates(objects)
	return servers, r.addNodeRequests(ctx, servers)
}

// rolloutTimeout covers a roll-out at the default budget, which takes up to ten paid hours.
const rolloutTimeout = 12 * time.Hour
