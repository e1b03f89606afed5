package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/fleet"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/pool"
)

type cleanup struct {
	*session
	pool                 string
	named                []string
	orphans, yes, dryRun bool
}

func cleanupCommand(s *session) *cobra.Command {
	c := &cleanup{session: s}
	cmd := &cobra.Command{
		Use:   "cleanup [SERVER...]",
		Short: "Delete this cluster's servers, to tear it down",
		Long: `Lists this cluster's servers with their cost, and deletes them once you confirm. It does not drain them.
Stop the autoscaler first, or it will buy replacements. No Kubernetes API is needed.

Prepaid servers, control-plane servers and those that the autoscaler did not order are left, unless you name them.
With servers named by id or host name, only those are deleted.`,
		Example: `  autoscaler cleanup --cluster-name=prod
  autoscaler cleanup --cluster-name=prod --pool=gpu --dry-run
  autoscaler cleanup --cluster-name=prod --orphans -f pools.yaml
  autoscaler cleanup --cluster-name=prod 899712 --yes`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			c.named = args
			if cmd.Flags().Changed("pool") && c.pool == "" {
				return Usage(errors.New("--pool: is empty, which would select every pool"))
			}
			return c.run(cmd.Context())
		},
	}
	cmd.Flags().StringVar(&c.pool, "pool", "", "Only this pool's servers.")
	cmd.Flags().BoolVar(&c.orphans, "orphans", false, "Only servers of no configured pool.")
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "Do not ask.")
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "Only list.")
	return cmd
}

type cleanupReport struct {
	Selected         serverList `json:"selected"`
	Left             serverList `json:"left"`
	HourlySpend      string     `json:"hourlySpend"`
	HourlySpendMoney *money     `json:"hourlySpendMoney"`
	// PodsUnknown is true if the selected servers' pods could not be listed.
	PodsUnknown bool     `json:"podsUnknown,omitempty"`
	Deleted     []int    `json:"deleted"`
	Errors      []string `json:"errors"`
}

func (c *cleanup) run(ctx context.Context) error {
	if err := c.reach(ctx, false); err != nil {
		return err
	}
	// A teardown has the whole rate limit, unless the autoscaler is seen to run.
	running := c.Fleet.Kube != nil && c.isRunning(ctx)
	manager, err := c.newManager(running)
	if err != nil {
		return err
	}
	view, err := c.look(ctx, manager)
	if err != nil {
		return err
	}
	r, err := c.choose(view)
	if err != nil {
		return err
	}
	c.addPods(ctx, r)
	if c.dryRun || len(r.Selected) == 0 {
		return c.show(r)
	}
	if running && !c.orphans {
		fmt.Fprintln(c.log, "Warning: the autoscaler is running, and will buy new servers for waiting pods and pools' minimums.")
	}
	return c.confirmAndDelete(ctx, manager, r)
}

func (c *cleanup) confirmAndDelete(ctx context.Context, manager *fleet.Manager, r *cleanupReport) error {
	if !c.yes {
		r.print(c.log)
		if !c.confirm(ctx, fmt.Sprintf("Delete %s of cluster %s, with %s on them?", plural(len(r.Selected), "server"), c.Fleet.Cluster, r.losses())) {
			return errors.New("nothing was deleted; answer yes, or pass --yes")
		}
	} else if c.format != formatJSON {
		r.print(c.out)
	}
	return c.deleteSelected(ctx, manager, r)
}

// look surveys the fleet, and refuses flags that would select other servers than were meant.
func (c *cleanup) look(ctx context.Context, manager *fleet.Manager) (*capacity.View, error) {
	if c.Fleet.ClusterConflict {
		return nil, Usage(errors.New("--cluster-name and the cloud-config name different clusters"))
	}
	view, err := c.survey(ctx, manager)
	if err != nil {
		return nil, err
	}
	if c.orphans && !c.knowsAllPools(view) {
		return nil, Usage(errors.New("--orphans must know all pools, or their servers would count too: pass -f, or --cloud-config with --nodes"))
	}
	if len(view.Servers) == 0 && c.recorded.Cluster == "" {
		c.nameOtherClusters(ctx)
	}
	var pools []string
	for _, p := range view.Pools {
		pools = append(pools, p.Name)
	}
	for _, s := range view.Servers {
		pools = append(pools, s.Pool)
	}
	if c.pool != "" && !slices.Contains(pools, c.pool) {
		return nil, noSuchPool(c.pool, slices.Compact(slices.Sorted(slices.Values(pools))))
	}
	return view, nil
}

// nameOtherClusters helps with a mistyped --cluster-name. That is no error, since a cluster that is torn down looks the same.
func (c *cleanup) nameOtherClusters(ctx context.Context) {
	servers, _ := c.Fleet.API.Servers(ctx, c.Fleet.Project) // Without them there is only no hint.
	clusters := map[string]bool{}
	for _, s := range servers {
		if name := s.Tags[pool.ClusterTag]; name != "" && name != c.Fleet.Cluster {
			clusters[name] = true
		}
	}
	if len(clusters) > 0 {
		fmt.Fprintf(c.log, "Warning: cluster %q has no server. The project has servers of %q.\n", c.Fleet.Cluster, slices.Sorted(maps.Keys(clusters)))
	}
}

// knowsAllPools reports whether a server of no known pool is surely an orphan.
// Pool objects count only if the autoscaler's record shows that the kubeconfig leads to this cluster.
func (c *cleanup) knowsAllPools(view *capacity.View) bool {
	return len(view.Pools) > 0 && (!c.usesClusterPools() || c.recorded.Cluster != "")
}

// deleteSelected deletes the report's selected servers, and prints the outcome.
func (c *cleanup) deleteSelected(ctx context.Context, manager *fleet.Manager, r *cleanupReport) error {
	var ids []int
	for _, s := range r.Selected {
		ids = append(ids, s.ID)
	}
	failures := manager.Destroy(ctx, ids, func(s *capacity.Server) bool { return c.inScope(s) && c.reasonToLeave(s) == "" })
	var errs []error
	for _, id := range ids {
		if failures[id] == nil {
			r.Deleted = append(r.Deleted, id)
			continue
		}
		err := fmt.Errorf("server %d still costs money: %w", id, failures[id])
		errs = append(errs, err)
		r.Errors = append(r.Errors, err.Error())
	}
	if c.format == formatJSON {
		return errors.Join(append(errs, c.show(r))...)
	}
	fmt.Fprintf(c.out, "Deleted %s.\n", plural(len(r.Deleted), "server"))
	return errors.Join(errs...)
}

func (c *cleanup) isNamed(s *capacity.Server) bool {
	return slices.Contains(c.named, strconv.Itoa(s.ID)) || slices.Contains(c.named, s.Hostname)
}

func (c *cleanup) inScope(s *capacity.Server) bool {
	return s.ID != 0 && s.Billed && (c.pool == "" || s.Pool == c.pool) && (!c.orphans || s.Phase == lifecycle.PhaseOrphaned) &&
		(len(c.named) == 0 || c.isNamed(s))
}

func (c *cleanup) reasonToLeave(s *capacity.Server) string {
	switch {
	case c.isNamed(s):
		return ""
	case s.Protection != "":
		return s.Protection
	case s.Order == "":
		return "the autoscaler did not order it"
	}
	return ""
}

func (c *cleanup) choose(view *capacity.View) (*cleanupReport, error) {
	var selected, left []*capacity.Server
	var spend capacity.Spend
	for _, s := range view.Servers {
		if !c.inScope(s) {
			continue
		}
		shown := *s
		shown.Reason = c.reasonToLeave(s)
		if shown.Reason != "" {
			left = append(left, &shown)
			continue
		}
		if len(view.Pools) == 0 && s.Phase == lifecycle.PhaseOrphaned {
			shown.Phase = "" // With no pools given, every server would be called an orphan.
		}
		selected = append(selected, &shown)
		spend.Add(s)
	}
	var errs []error
	for _, name := range c.named {
		matches := slices.DeleteFunc(slices.Clone(selected), func(s *capacity.Server) bool { return name != strconv.Itoa(s.ID) && name != s.Hostname })
		errs = append(errs, c.checkName(name, len(matches), view))
	}
	r := &cleanupReport{Selected: c.describeServers(selected, view), Left: c.describeServers(left, view), Deleted: []int{}, Errors: []string{}}
	r.HourlySpend, r.HourlySpendMoney = describeSpend(spend, view.Currency)
	return r, Usage(errors.Join(errs...))
}

// checkName refuses a name unless it matches one of the selected servers.
func (c *cleanup) checkName(name string, matches int, view *capacity.View) error {
	switch {
	case matches == 1:
		return nil
	case matches > 1:
		return fmt.Errorf("%q names %d servers; give the id of one", name, matches)
	case c.pool != "" || c.orphans:
		return fmt.Errorf("cluster %s has no server %q among those that the flags select%s", c.Fleet.Cluster, name, suggestHostname(name, view))
	}
	return fmt.Errorf("cluster %s has no server %q to delete%s", c.Fleet.Cluster, name, suggestHostname(name, view))
}

// suggestHostname offers only host names. The id next to a mistyped one is as likely another server's.
func suggestHostname(name string, view *capacity.View) string {
	var hostnames []string
	for _, s := range view.Servers {
		hostnames = append(hostnames, s.Hostname)
	}
	if slices.Contains(hostnames, name) {
		return ""
	}
	return pool.Suggest(name, slices.Sorted(slices.Values(hostnames)))
}

func (r *cleanupReport) print(w io.Writer) {
	if len(r.Left) > 0 {
		fmt.Fprintln(w, "Left alone, unless you name them:")
		r.Left.print(w)
		fmt.Fprintln(w)
	}
	if len(r.Selected) == 0 {
		fmt.Fprintln(w, "There is nothing to delete.")
		return
	}
	fmt.Fprintf(w, "To delete, at %s an hour:\n", r.HourlySpend)
	r.Selected.print(w)
	r.printPods(w)
}
