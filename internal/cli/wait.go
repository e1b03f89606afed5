package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/controller"
	"cherry-autoscaler/internal/fleet"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

// noTarget makes the command wait until the pool has settled.
const noTarget = -1

func waitCommand(s *session) *cobra.Command {
	w := &waiter{session: s}
	cmd := &cobra.Command{
		Use:   "wait POOL",
		Short: "Wait until a pool has N ready nodes, has settled, or has rolled out",
		Long: `Waits until a pool has --ready nodes, or with --rollout until none of its servers is left to replace.
Without either, waits until it is at its minimum with nothing arriving or leaving.
While the autoscaler runs, it reads Kubernetes alone and needs no key.
It exits with 1 when only a person can help, as when the pool is paused or has stopped buying, and with 3 on a time-out.`,
		Example: `  autoscaler wait workers --ready=3
  autoscaler wait workers --rollout --timeout=6h
  autoscaler wait workers --timeout=10m -o json`,
		Args: func(_ *cobra.Command, args []string) error {
			switch {
			case len(args) != 1:
				return errors.New("name one pool, as in: autoscaler wait workers --ready=3")
			case w.target < noTarget:
				return fmt.Errorf("--ready: %d must not be negative", w.target)
			case w.rollout && (w.target != noTarget || len(s.files) > 0):
				return errors.New("--rollout goes with neither --ready nor -f")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			w.name = args[0]
			if w.rollout && !cmd.Flags().Changed("timeout") {
				w.timeout = rolloutTimeout
			}
			return w.run(cmd.Context())
		},
	}
	cmd.Flags().IntVar(&w.target, "ready", noTarget, "The number of Ready nodes to wait for.")
	cmd.Flags().Lookup("ready").DefValue = "0"
	cmd.Flags().BoolVar(&w.rollout, "rollout", false, "Wait until no server is left to replace.")
	cmd.Flags().DurationVar(&w.timeout, "timeout", time.Hour, "How long to wait. With --rollout, the default is 12h.")
	return cmd
}

type waiter struct {
	*session
	name    string
	target  int
	rollout bool
	timeout time.Duration

	// manager is set once Cherry has had to be asked.
	manager *fleet.Manager
	last    poolStatus
}

// standing is a pool as a wait sees it.
type standing struct {
	poolStatus
	// members counts towards the minimum.
	members int
	leaving bool
	// blocked is true if waiting does not clear the pool's obstacle.
	blocked bool
	// behind is true until the autoscaler has read the pool's last edit.
	behind bool
}

func (w *waiter) run(ctx context.Context) error {
	if err := w.reach(ctx, true); err != nil {
		return err
	}
	look := w.look
	if w.rollout {
		look = w.lookAtRollout
	}
	err := w.poll(ctx, w.timeout, look)
	if w.last.Name == "" || (err != nil && w.format != formatJSON) {
		return err
	}
	return errors.Join(err, w.show(w.last))
}

func (w *waiter) look(ctx context.Context) (outcome, error) {
	p, err := w.fromObjects(ctx)
	if errors.Is(err, errNotRunning) || errors.Is(err, errNoMirror) || errors.Is(err, errFromFiles) {
		p, err = w.fromCherry(ctx, err)
	}
	if errors.Is(err, errNoSuchPool) {
		return outcome{failed: err}, nil
	}
	if err != nil {
		return outcome{}, err
	}
	w.last = p.poolStatus
	return outlook(p, w.target), nil
}

var errFromFiles = errors.New("the pools come from -f")

func (w *waiter) fromObjects(ctx context.Context) (standing, error) {
	if len(w.files) > 0 {
		return standing{}, errFromFiles
	}
	if err := w.checkRunning(ctx, w.name); err != nil {
		return standing{}, err
	}
	obj := w.poolObject(w.name)
	if obj == nil {
		return w.fromServers(ctx)
	}
	p := standing{poolStatus: poolOfObject(obj), members: obj.Status.Ready + obj.Status.Deploying, behind: !controller.Observed(obj)}
	// A pool that has lost one plan of several says so as it says that it has lost all, but goes on buying.
	partly := p.Reason == string(capacity.NotInCatalogue) && strings.HasSuffix(p.Message, "the rest of the pool works")
	p.blocked = needsAPerson(p.Reason) && !partly
	if w.target != noTarget || p.Servers == p.members {
		return p, nil
	}
	servers, err := w.bestServerObjects(ctx, w.name)
	p.leaving = someAreLeaving(servers)
	return p, err
}

// fromServers looks at a cloud-config pool, which has no object.
func (w *waiter) fromServers(ctx context.Context) (standing, error) {
	servers, err := w.bestServerObjects(ctx, w.name)
	if err != nil {
		return standing{}, err
	}
	p := standing{poolStatus: w.poolOfServers(w.name, objectCandidates(servers)), leaving: someAreLeaving(servers)}
	p.members = p.Ready + p.Deploying
	p.setObstacle(capacity.Obstacle{})
	given := w.flagPool(w.name)
	switch {
	case given == nil && w.target == noTarget:
		return p, w.notGiven()
	case given == nil:
		p.MaxSize = pool.MaxSize
	case p.members < goalOf(p, w.target):
		err = w.addFailures(ctx, &p, given)
	}
	return p, err
}

// addFailures tells from the record whether a cloud-config pool, which has one offering, has stopped buying.
func (w *waiter) addFailures(ctx context.Context, p *standing, given *pool.Pool) error {
	record, err := ledger.NewStore(w.Fleet.Kube, w.Fleet.Namespace, w.Fleet.RecordName).Read(ctx)
	if err != nil {
		return err
	}
	group := offering.GroupKey{Pool: given.Name, Key: offering.Key{Plan: given.Plans[0], Region: given.Regions[0], Market: v1alpha1.OnDemand}}
	if f := record.OfferingFailuresOf(group, capacity.NewSpec(given, w.Fleet.Times).Config); f.Total() >= capacity.MaxFailures {
		p.setObstacle(capacity.Obstacle{Reason: capacity.JoinFailures, Message: capacity.StoppedMessage(group.Key, f)})
		p.blocked = true
	}
	return nil
}

func someAreLeaving(servers []v1alpha1.CherryServer) bool {
	return slices.ContainsFunc(servers, func(obj v1alpha1.CherryServer) bool { return phaseOf(obj.Status).Leaving() })
}

func (w *waiter) fromCherry(ctx context.Context, cause error) (standing, error) {
	if w.manager == nil {
		manager, err := w.askCherry(ctx, cause)
		if err != nil {
			return standing{}, err
		}
		w.manager = manager
	}
	view, err := w.survey(ctx, w.manager)
	if err != nil {
		return standing{}, err
	}
	found, err := findPool(view, w.name)
	if err != nil {
		return standing{}, err
	}
	if found.Broken == notGiven {
		return standing{}, w.notGiven()
	}
	p := standing{poolStatus: w.describePool(found, view.Currency), members: found.Members}
	p.leaving = slices.ContainsFunc(found.Servers, func(s *capacity.Server) bool { return s.Phase.Leaving() })
	// A pool whose last edit was refused goes on with its last good settings.
	p.blocked = found.Broken != "" || (needsAPerson(p.Reason) && p.Reason != string(capacity.InvalidSpec))
	return p, nil
}

func (w *waiter) notGiven() error {
	return Usage(fmt.Errorf("pool %s: %s", w.name, notGiven))
}

// needsAPerson reports an obstacle that waiting does not clear.
func needsAPerson(reason string) bool {
	return slices.Contains([]capacity.Reason{
		capacity.InvalidSpec, capacity.Paused, capacity.PoolDeleting, capacity.JoinFailures, capacity.NotInCatalogue,
	}, capacity.Reason(reason))
}

// goalOf is the number of Ready nodes to wait for.
func goalOf(p standing, target int) int {
	if target == noTarget {
		return p.MinSize
	}
	return target
}

// reached reports whether a pool has its target of Ready nodes or, with no target, has settled.
func reached(p standing, target int) bool {
	settled := p.Deploying == 0 && !p.leaving
	return p.Ready >= goalOf(p, target) && (target != noTarget || settled)
}

// outlook describes a pool's progress towards its goal. It fails if the pool cannot get there by itself.
func outlook(p standing, target int) outcome {
	goal := goalOf(p, target)
	line := fmt.Sprintf("pool %s has %d of %d nodes ready, %d on their way", p.Name, p.Ready, goal, p.Deploying)
	short := p.Ready+p.Deploying < goal
	switch {
	case p.behind:
		return outcome{line: behindLine(p.Name)}
	case reached(p, target):
		return outcome{done: true}
	case short && p.blocked:
		return outcome{failed: fmt.Errorf("%s: %s", line, p.Message)}
	case goal > max(p.MaxSize, p.members):
		return outcome{failed: fmt.Errorf("%s, and its maximum is %d", line, p.MaxSize)}
	case short && p.Reason != "":
		line += ": " + p.Message
	case short && p.members >= p.MinSize:
		line += "; it grows only for waiting pods or its minimum"
	case p.leaving:
		line += "; some are leaving"
	}
	if p.LastFailure != "" {
		line += "; last failure: " + p.LastFailure
	}
	return outcome{line: line}
}

func behindLine(name string) string {
	return "the autoscaler has yet to take up the last edit of pool " + name
}

func (p poolStatus) print(w io.Writer) {
	fmt.Fprintf(w, "Pool %s has %s, at %s an hour.\n", p.Name, plural(p.Ready, "ready node"), p.HourlySpend)
}
