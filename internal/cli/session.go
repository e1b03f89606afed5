package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/bootstrap"
	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/controller"
	"cherry-autoscaler/internal/fleet"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/nodeops"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/stock"
)

const (
	// probeTimeout is how long a command waits for a cluster that may be gone.
	probeTimeout = 5 * time.Second
	listTimeout  = time.Minute
	maxStdin     = 16 << 20
	// maxListed is the most pools that an error names.
	maxListed = 10
)

// Environment is what the autoscaler's own flags and environment give a command.
type Environment struct {
	Fleet   fleet.Config
	Connect func() (kubernetes.Interface, client.Client, error)
}

// session is one run of a command.
type session struct {
	// A command sets these two as it is built. clusterOnly leaves out -f, and acceptsCSV allows -o csv.
	clusterOnly, acceptsCSV bool

	read     func(offline bool) (Environment, error)
	flags    *pflag.FlagSet
	offline  bool
	files    []string
	format   string
	in       io.Reader
	out, log io.Writer

	Environment
	objects client.Client
	// declared are the pool objects, from files or the cluster.
	declared []v1alpha1.CherryNodePool
	cluster  fleet.Snapshot
	// recorded is what the running autoscaler wrote of its configuration. It is empty where there is no record.
	recorded ledger.Record
}

// open reads the configuration and the pool files. With an error, the session holds what could be read.
func (s *session) open() error {
	env, err := s.read(s.offline)
	s.Environment = env
	if s.Fleet.Settings == nil {
		return err
	}
	s.shareRate()
	errs := []error{err}
	for _, path := range s.files {
		text, err := s.readFile(path)
		var objects []v1alpha1.CherryNodePool
		if err == nil {
			objects, err = pool.ParseObjects(text)
		}
		errs = append(errs, pool.Within(path, err))
		for _, obj := range objects {
			if slices.ContainsFunc(s.declared, func(other v1alpha1.CherryNodePool) bool { return other.Name == obj.Name }) {
				errs = append(errs, fmt.Errorf("%s: pool %q is given twice", path, obj.Name))
			}
			s.declared = append(s.declared, obj)
		}
	}
	return errors.Join(errs...)
}

// flag returns the value of one of the autoscaler's flags.
func (s *session) flag(name string) string {
	return s.flags.Lookup(name).Value.String()
}

func (s *session) readFile(path string) (string, error) {
	if path != "-" {
		return pool.ReadFile(path)
	}
	data, err := io.ReadAll(io.LimitReader(s.in, maxStdin+1))
	if len(data) > maxStdin {
		err = fmt.Errorf("is larger than %d MiB", maxStdin>>20)
	}
	return pool.Text(data), err
}

// usesClusterPools reports whether pool objects come from the cluster: when asked for, or when no pools are given.
func (s *session) usesClusterPools() bool {
	return len(s.files) == 0 && (s.Fleet.PoolObjects || len(s.Fleet.Pools) == 0)
}

// connect reaches the cluster, and takes from its record the cluster name and project that were not given.
func (s *session) connect(ctx context.Context) error {
	kube, objects, err := s.Connect()
	if err != nil {
		return err
	}
	probe, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	recorded, err := ledger.NewStore(kube, s.Fleet.Namespace, s.Fleet.RecordName).Read(probe)
	if err != nil {
		return err
	}
	cluster := recorded.Cluster
	if s.Fleet.Cluster != "" && cluster != "" && cluster != s.Fleet.Cluster {
		return fmt.Errorf("the kubeconfig leads to cluster %q, not %q", cluster, s.Fleet.Cluster)
	}
	s.Fleet.Cluster = cmp.Or(s.Fleet.Cluster, cluster)
	s.Fleet.Project = cmp.Or(s.Fleet.Project, recorded.Project)
	if recorded.Project != 0 && recorded.Project != s.Fleet.Project {
		fmt.Fprintf(s.log, "Warning: project %d was given, but this cluster's autoscaler uses project %d.\n", s.Fleet.Project, recorded.Project)
	}
	s.Fleet.Kube = kube
	s.objects = objects
	s.recorded = *recorded
	s.Fleet.Cache = &s.cluster
	return s.readPoolObjects(ctx)
}

func (s *session) readPoolObjects(ctx context.Context) error {
	if !s.usesClusterPools() {
		return nil
	}
	ctx, cancel := context.WithTimeout(bootstrap.Quiet(ctx), listTimeout)
	defer cancel()
	var list v1alpha1.CherryNodePoolList
	if err := s.objects.List(ctx, &list); err != nil && !isNotServed(err) {
		return fmt.Errorf("list pool objects: %w", err)
	}
	// The record is read once. Were a deleted object's name left in it, that would pass for a cloud-config pool.
	s.recorded.Pools = slices.DeleteFunc(s.recorded.Pools, func(name string) bool { return s.poolObject(name) != nil })
	s.declared = list.Items
	return nil
}

// notGiven marks a pool that only the running autoscaler knows.
const notGiven = "its settings were not given: pass -f, or --cloud-config with --nodes"

// pools returns all pools that the command knows of. The catalogue may be nil.
func (s *session) pools(ctx context.Context, catalogue *offering.Catalogue) []*pool.Pool {
	pools := slices.Clone(s.Fleet.Pools)
	for i := range s.declared {
		// Templates are not needed to look, and the caller may have no right to their Secrets.
		pools = append(pools, controller.Reader{Settings: s.Fleet.Settings}.Resolve(ctx, &s.declared[i], nil, catalogue).Pool)
	}
	for _, name := range s.recorded.Pools {
		if !slices.ContainsFunc(pools, func(p *pool.Pool) bool { return p.Name == name }) {
			pools = append(pools, pool.Unusable(name, "", notGiven))
		}
	}
	return pools
}

func (s *session) readCatalogue(ctx context.Context) (*offering.Catalogue, error) {
	reading := stock.NewReader(s.Fleet.API, s.Fleet.Project).Read(ctx, time.Now())
	return reading.Catalogue, fleet.ExplainAccess(reading.Err, s.Fleet.Project)
}

// survey looks at the fleet as the loop would see it now.
func (s *session) survey(ctx context.Context, manager *fleet.Manager) (*capacity.View, error) {
	manager.RefreshStock(ctx, time.Now().Add(-stock.WaitingAge))
	manager.SetPools(s.pools(ctx, manager.View().Catalogue))
	if s.Fleet.Kube != nil {
		nodes, err := nodeops.Client{Kube: s.Fleet.Kube}.Nodes(ctx)
		if err != nil {
			return nil, err
		}
		s.cluster.AllNodes = nodes
	}
	return manager.Survey(ctx)
}

// reach opens a session with no key, and connects. Unless it needs the cluster, it goes on without, and says what is missing.
func (s *session) reach(ctx context.Context, needsCluster bool) error {
	s.offline = true
	if err := s.open(); err != nil {
		return Usage(err)
	}
	for _, warning := range s.Fleet.Warnings {
		fmt.Fprintln(s.log, "Warning:", warning)
	}
	if err := s.connect(ctx); err != nil {
		if needsCluster {
			return err
		}
		s.Fleet.Kube = nil
		fmt.Fprintf(s.log, "Going on without Kubernetes, so nodes and open orders are unknown (%v)\n", err)
	}
	return nil
}

func findPool(view *capacity.View, name string) (*capacity.Pool, error) {
	if p := view.Pool(name); p != nil {
		return p, nil
	}
	var names []string
	for _, p := range view.Pools {
		names = append(names, p.Name)
	}
	return nil, noSuchPool(name, names)
}

var errNoSuchPool = errors.New("there is no pool")

func noSuchPool(name string, names []string) error {
	if len(names) == 0 {
		return Usage(fmt.Errorf("%w %q, nor any other: pass -f, or --cloud-config with --nodes", errNoSuchPool, name))
	}
	hint := pool.Suggest(name, names)
	if hint == "" && len(names) <= maxListed {
		hint = "; the pools are " + strings.Map(printable, strings.Join(names, ", "))
	}
	return Usage(fmt.Errorf("%w %q%s", errNoSuchPool, name, hint))
}

// obstacleOf prefers what the running autoscaler wrote on the object, which includes refusals that only it has seen.
func (s *session) obstacleOf(p *capacity.Pool) capacity.Obstacle {
	if p.Broken == notGiven {
		return capacity.Obstacle{Reason: reasonUnknown, Message: notGiven}
	}
	obj := s.poolObject(p.Name)
	if obj == nil || p.Obstacle.Reason != "" {
		return p.Obstacle
	}
	for _, c := range obj.Status.Conditions {
		reason := capacity.Reason(c.Reason)
		if c.Status == metav1.ConditionFalse && slices.Contains([]capacity.Reason{capacity.OrderRefused, capacity.InvalidSpec, capacity.JoinFailures}, reason) {
			return capacity.Obstacle{Reason: reason, Message: c.Message}
		}
	}
	return p.Obstacle
}
