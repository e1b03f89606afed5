package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/lifecycle"
)

// Where a status comes from.
const (
	sourceKubernetes = "kubernetes"
	sourceCherry     = "cherry"
)

// reasonUnknown stands for an obstacle that the command cannot know.
const reasonUnknown = "Unknown"

func statusCommand(s *session) *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show pools, servers, spend, roll-outs, and why idle servers stay",
		Long: `Shows what the cluster has and what it costs. While the autoscaler runs, it reads Kubernetes alone and needs no key.
Otherwise, and for pools given with -f or --nodes, it asks Cherry.
The cluster's name and project are taken from the autoscaler's record unless they are given.`,
		Example: `  autoscaler status
  autoscaler status --cloud-config=cloud-config --nodes=0:10:workers -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			status, err := s.status(cmd.Context())
			if err != nil {
				return err
			}
			return s.show(status)
		},
	}
}

type fleetStatus struct {
	Cluster string `json:"cluster"`
	Project int    `json:"project"`
	Source  string `json:"source"`
	// SeenAt is the autoscaler's last sign of life, where the source is Kubernetes.
	SeenAt                 time.Time    `json:"seenAt,omitzero"`
	HourlySpend            string       `json:"hourlySpend"`
	HourlySpendMoney       *money       `json:"hourlySpendMoney"`
	Credit                 string       `json:"credit"`
	CreditMoney            *money       `json:"creditMoney"`
	CreditReadAt           time.Time    `json:"creditReadAt,omitzero"`
	Pools                  []poolStatus `json:"pools"`
	Servers                serverList   `json:"servers"`
	Orphans                serverList   `json:"orphans"`
	OrphanHourlySpend      string       `json:"orphanHourlySpend"`
	OrphanHourlySpendMoney *money       `json:"orphanHourlySpendMoney"`
}

type poolStatus struct {
	Name      string `json:"name"`
	MinSize   int    `json:"minSize"`
	MaxSize   int    `json:"maxSize"`
	Servers   int    `json:"servers"`
	Ready     int    `json:"ready"`
	Deploying int    `json:"deploying"`
	// Stale is nil where it is unknown.
	Stale            *int   `json:"stale"`
	HourlySpend      string `json:"hourlySpend"`
	HourlySpendMoney *money `json:"hourlySpendMoney"`
	// Reason and Message say what stops the next purchase.
	Reason      string                   `json:"reason,omitempty"`
	Message     string                   `json:"message,omitempty"`
	LastFailure string                   `json:"lastFailure,omitempty"`
	Rollout     *v1alpha1.RolloutStatus  `json:"rollout,omitempty"`
	Headroom    *v1alpha1.HeadroomStatus `json:"headroom,omitempty"`
	Conditions  []metav1.Condition       `json:"conditions,omitempty"`
}

func (p *poolStatus) setObstacle(obstacle capacity.Obstacle) {
	p.Reason, p.Message = string(obstacle.Reason), obstacle.Message
}

func (s *session) status(ctx context.Context) (*fleetStatus, error) {
	if err := s.reach(ctx, false); err != nil {
		return nil, err
	}
	// Only Cherry can say what the pools of -f and --nodes could buy.
	if s.Fleet.Kube == nil || len(s.files) > 0 || (len(s.Fleet.Pools) > 0 && s.hasKey()) {
		return s.statusFromCherry(ctx, nil)
	}
	status, err := s.statusFromObjects(ctx)
	if errors.Is(err, errNotRunning) || errors.Is(err, errNoMirror) {
		return s.statusFromCherry(ctx, err)
	}
	return status, err
}

func (s *session) statusFromObjects(ctx context.Context) (*fleetStatus, error) {
	seen, err := s.lastSeen(ctx)
	if err != nil {
		return nil, err
	}
	objects, err := s.bestServerObjects(ctx, "")
	if err != nil {
		return nil, err
	}
	credit := s.heartbeat(ctx).Credit
	status := &fleetStatus{
		Cluster: s.Fleet.Cluster, Project: cmp.Or(s.recorded.Project, s.Fleet.Project), Source: sourceKubernetes, SeenAt: seen.UTC().Truncate(time.Second),
		CreditMoney: moneyOf(credit.Remaining, credit.Currency), CreditReadAt: credit.ReadAt.UTC().Truncate(time.Second),
		Pools: []poolStatus{}, Servers: serverList{}, Orphans: serverList{},
	}
	status.Credit = status.CreditMoney.String()

	spend := total{currency: credit.Currency}
	servers := objectCandidates(objects)
	for _, name := range s.poolNames() {
		var p poolStatus
		if obj := s.poolObject(name); obj != nil {
			p = poolOfObject(obj)
		} else {
			p = s.poolOfServers(name, servers)
		}
		status.Pools = append(status.Pools, p)
		spend.add(p.HourlySpend)
	}
	orphanSpend := total{currency: spend.currency}
	for i := range objects {
		server := objects[i].Status
		if phaseOf(server) != lifecycle.PhaseOrphaned {
			status.Servers = append(status.Servers, newServerRow(server))
			continue
		}
		status.Orphans = append(status.Orphans, newServerRow(server))
		orphanSpend.addServer(server)
		spend.addServer(server)
	}
	status.Servers.sort()
	status.Orphans.sort()
	status.HourlySpend, status.HourlySpendMoney = spend.describe()
	status.OrphanHourlySpend, status.OrphanHourlySpendMoney = orphanSpend.describe()
	return status, nil
}

// statusFromCherry looks at the fleet as the loop would. If there is a cause that Kubernetes alone would not do, it is shown.
func (s *session) statusFromCherry(ctx context.Context, cause error) (*fleetStatus, error) {
	manager, err := s.askCherry(ctx, cause)
	if err != nil {
		return nil, err
	}
	view, err := s.survey(ctx, manager)
	if err != nil {
		return nil, err
	}
	credit, err := manager.Stock().Credit(ctx)
	if err != nil {
		fmt.Fprintln(s.log, "Warning: cannot read the team's credit:", err)
	}
	orphans, orphanSpend := view.Orphans()
	status := &fleetStatus{
		Cluster: s.Fleet.Cluster, Project: s.Fleet.Project, Source: sourceCherry, CreditMoney: moneyOf(credit.Remaining, credit.Currency),
		Pools: []poolStatus{}, Orphans: s.describeServers(orphans, view),
	}
	status.Credit = status.CreditMoney.String()
	status.HourlySpend, status.HourlySpendMoney = describeSpend(view.Spend, view.Currency)
	status.OrphanHourlySpend, status.OrphanHourlySpendMoney = describeSpend(orphanSpend, view.Currency)
	var servers []*capacity.Server
	for _, p := range view.Pools {
		status.Pools = append(status.Pools, s.describePool(p, view.Currency))
		servers = append(servers, p.Servers...)
	}
	status.Servers = s.describeServers(servers, view)
	return status, nil
}

func (s *session) describePool(p *capacity.Pool, currency string) poolStatus {
	status := poolStatus{
		Name: p.Name, MinSize: max(int(p.MinSize), p.Minimum), MaxSize: int(p.MaxSize), Servers: len(p.Servers), Ready: p.Ready, Deploying: p.Arriving,
		LastFailure: p.LastFailure,
	}
	if s.knowsDrift(p) {
		status.Stale, status.Rollout = new(p.Stale), p.RolloutStatus()
	}
	status.HourlySpend, status.HourlySpendMoney = describeSpend(p.Spend, currency)
	status.setObstacle(s.obstacleOf(p))
	return status
}

// knowsDrift is false without the nodes, or without all of a pool's settings. Commands read no Secret with user data.
func (s *session) knowsDrift(p *capacity.Pool) bool {
	return s.Fleet.Kube != nil && p != nil && p.Broken == "" && p.Bootstrap.UserDataSecretRef == nil
}

// serverRow is a server's status, with its sums as JSON gives money.
type serverRow struct {
	v1alpha1.ServerStatus
	HourlyPriceMoney  *money `json:"hourlyPriceMoney,omitempty"`
	MonthlyPriceMoney *money `json:"monthlyPriceMoney,omitempty"`
	// DailyCostMoney is kept.dailyCost.
	DailyCostMoney *money `json:"dailyCostMoney,omitempty"`
	// Pods is set by cleanup alone.
	Pods []string `json:"pods,omitempty"`
}

func newServerRow(status v1alpha1.ServerStatus) serverRow {
	row := serverRow{ServerStatus: status, HourlyPriceMoney: parseMoney(status.HourlyPrice), MonthlyPriceMoney: parseMoney(status.MonthlyPrice)}
	if status.Kept != nil {
		row.DailyCostMoney = parseMoney(status.Kept.DailyCost)
	}
	return row
}

type serverList []serverRow

func (s *session) describeServers(servers []*capacity.Server, view *capacity.View) serverList {
	list := serverList{}
	now := time.Now()
	for _, server := range servers {
		shown := *server
		known := s.knowsDrift(view.Pool(server.Pool))
		if !known {
			shown.Drift, shown.Replace = nil, ""
		}
		status := shown.Status(view.Currency, now)
		if s.Fleet.Kube == nil && (server.Phase == lifecycle.PhaseJoining || server.Phase == lifecycle.PhaseUnjoined) {
			// Without the cluster, it is unknown whether the server has joined.
			status.Phase = "Running"
			status.Reason = ""
		}
		if known {
			status.Conditions = server.Conditions()
		}
		list = append(list, newServerRow(status))
	}
	list.sort()
	return list
}

func (l serverList) sort() {
	slices.SortFunc(l, func(a, b serverRow) int {
		return cmp.Or(cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Order, b.Order))
	})
}
