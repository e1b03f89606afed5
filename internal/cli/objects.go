package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/pool"
)

const (
	// mirrorLag is how long after the end of a paid hour a CherryServer may still show that hour.
	mirrorLag = 5 * time.Minute
)

var (
	// errNoMirror means that CherryServers cannot stand for the servers.
	errNoMirror = errors.New("there are no current CherryServers")
	// errNoneListed means that the mirror may be off, or may only have nothing to show yet.
	errNoneListed = fmt.Errorf("%w", errNoMirror)
)

// serverObjects lists the CherryServers of one pool, or of all for an empty name. It fails with errNoMirror unless they are current.
func (s *session) serverObjects(ctx context.Context, poolName string) ([]v1alpha1.CherryServer, error) {
	servers, err := s.listServerObjects(ctx, poolName)
	if err != nil {
		return nil, err
	}
	if areOutdated(servers, time.Now()) {
		return nil, errNoMirror
	}
	if len(servers) > 0 {
		return servers, nil
	}
	return nil, s.explainNoServers(poolName)
}

// explainNoServers returns nil if the pools' status agrees that they have no server.
func (s *session) explainNoServers(poolName string) (err error) {
	for _, name := range s.poolNames() {
		switch obj := s.poolObject(name); {
		case poolName != "" && name != poolName:
		case obj != nil && obj.Status.Ready > 0:
			return errNoMirror
		case obj == nil || obj.Status.Servers > 0:
			err = errNoneListed
		}
	}
	return err
}

// bestServerObjects is serverObjects for a command that would otherwise ask Cherry. With no key, it takes an empty list at its word.
func (s *session) bestServerObjects(ctx context.Context, poolName string) ([]v1alpha1.CherryServer, error) {
	servers, err := s.serverObjects(ctx, poolName)
	if errors.Is(err, errNoneListed) && !s.hasKey() {
		return nil, nil
	}
	return servers, err
}

func (s *session) listServerObjects(ctx context.Context, poolName string) ([]v1alpha1.CherryServer, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	selector := client.MatchingLabels{v1alpha1.ClusterLabel: s.Fleet.Cluster}
	if poolName != "" {
		selector[v1alpha1.PoolLabel] = poolName
	}
	var list v1alpha1.CherryServerList
	err := s.objects.List(ctx, &list, selector)
	switch {
	case isNotServed(err):
		return nil, errNoMirror
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("%w: %w", errNoMirror, err)
	case err != nil:
		return nil, fmt.Errorf("list CherryServers: %w", err)
	}
	return list.Items, nil
}

func isNotServed(err error) bool {
	return meta.IsNoMatchError(err) || apierrors.IsNotFound(err)
}

// areOutdated reports objects that nobody keeps up, as when the autoscaler has lost the right to write them.
func areOutdated(servers []v1alpha1.CherryServer, now time.Time) bool {
	return slices.ContainsFunc(servers, func(obj v1alpha1.CherryServer) bool {
		return obj.Status.PaidUntil != nil && now.Sub(obj.Status.PaidUntil.Time) > mirrorLag
	})
}

// poolObject finds a CherryNodePool, or returns nil.
func (s *session) poolObject(name string) *v1alpha1.CherryNodePool {
	if i := slices.IndexFunc(s.declared, func(obj v1alpha1.CherryNodePool) bool { return obj.Name == name }); i >= 0 {
		return &s.declared[i]
	}
	return nil
}

// flagPool finds a pool of --nodes, or returns nil.
func (s *session) flagPool(name string) *pool.Pool {
	if i := slices.IndexFunc(s.Fleet.Pools, func(p *pool.Pool) bool { return p.Name == name }); i >= 0 {
		return s.Fleet.Pools[i]
	}
	return nil
}

// poolNames lists the pools that the autoscaler has or is about to have.
func (s *session) poolNames() []string {
	names := slices.Clone(s.recorded.Pools)
	for _, obj := range s.declared {
		names = append(names, obj.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func phaseOf(status v1alpha1.ServerStatus) lifecycle.Phase {
	return lifecycle.Phase(status.Phase)
}

// poolOfObject describes a pool by what the autoscaler wrote on its object.
func poolOfObject(obj *v1alpha1.CherryNodePool) poolStatus {
	status := obj.Status
	p := poolStatus{
		Name: obj.Name, MinSize: status.MinSize, MaxSize: status.MaxSize, Servers: status.Servers, Ready: status.Ready, Deploying: status.Deploying,
		Stale: &status.Stale, Rollout: status.Rollout, Headroom: status.Headroom, Conditions: status.Conditions, LastFailure: status.LastFailure,
		HourlySpend: status.HourlySpend, HourlySpendMoney: parseMoney(status.HourlySpend),
	}
	switch canBuy := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionCanBuy); {
	case canBuy == nil:
		p.setObstacle(capacity.Obstacle{Reason: reasonUnknown, Message: "the autoscaler has not reported on it yet"})
	case canBuy.Status == metav1.ConditionFalse:
		p.setObstacle(capacity.Obstacle{Reason: capacity.Reason(canBuy.Reason), Message: canBuy.Message})
	}
	return p
}

// poolOfServers describes a cloud-config pool, which has no object, by its servers and by --nodes.
func (s *session) poolOfServers(name string, servers []candidate) poolStatus {
	p := poolStatus{Name: name, Stale: new(0)}
	var spend total
	for i := range servers {
		status := servers[i].status
		if status.Pool != name || phaseOf(status) == lifecycle.PhaseOrphaned {
			continue
		}
		p.Servers++
		spend.addServer(status)
		if meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady) || phaseOf(status) == lifecycle.PhaseReady {
			p.Ready++
		}
		if phaseOf(status).Arriving() {
			p.Deploying++
		}
		if len(status.Drift) > 0 && !phaseOf(status).Leaving() {
			*p.Stale++
		}
	}
	p.HourlySpend, p.HourlySpendMoney = spend.describe()
	p.setObstacle(capacity.Obstacle{Reason: reasonUnknown, Message: notGiven})
	if given := s.flagPool(name); given != nil {
		p.MinSize, p.MaxSize = int(given.MinSize), int(given.MaxSize)
		p.Message = "only Cherry can say what it could buy"
	}
	return p
}
