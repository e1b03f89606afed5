package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/offering"
)

func statusCommand(s *session) *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show pools, servers, spend, credit and orphans",
		Long: `Shows what the cluster has and what it costs, read afresh from Cherry and Kubernetes.
The cluster's name and project are taken from the running autoscaler's record unless they are given.`,
		Example: `  autoscaler status
  autoscaler status --cloud-config=cloud-config --nodes=0:10:workers -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			manager, err := s.start(cmd.Context(), false)
			if err != nil {
				return err
			}
			view, err := s.survey(cmd.Context(), manager)
			if err != nil {
				return err
			}
			status := s.describe(view)
			credit, err := manager.Stock().Credit(cmd.Context())
			if err != nil {
				fmt.Fprintln(s.log, "Warning: cannot read the team's credit:", err)
			}
			status.Credit = offering.Money(credit.Remaining, credit.Currency)
			return s.show(status)
		},
	}
}

type fleetStatus struct {
	Cluster           string       `json:"cluster"`
	Project           int          `json:"project"`
	HourlySpend       string       `json:"hourlySpend"`
	Credit            string       `json:"credit"`
	Pools             []poolStatus `json:"pools"`
	Servers           serverList   `json:"servers"`
	Orphans           serverList   `json:"orphans"`
	OrphanHourlySpend string       `json:"orphanHourlySpend"`
}

type poolStatus struct {
	Name        string `json:"name"`
	MinSize     int32  `json:"minSize"`
	MaxSize     int32  `json:"maxSize"`
	Servers     int    `json:"servers"`
	Ready       int    `json:"ready"`
	Deploying   int    `json:"deploying"`
	HourlySpend string `json:"hourlySpend"`
	Reason      string `json:"reason,omitempty"`
	Message     string `json:"message,omitempty"`
}

func (s *session) describePool(p *capacity.Pool, currency string) poolStatus {
	obstacle := s.obstacleOf(p)
	return poolStatus{
		Name: p.Name, MinSize: p.MinSize, MaxSize: p.MaxSize, Servers: len(p.Servers), Ready: p.Ready, Deploying: p.Arriving,
		HourlySpend: p.Spend.Format(currency), Reason: string(obstacle.Reason), Message: obstacle.Message,
	}
}

func (s *session) describe(view *capacity.View) fleetStatus {
	orphans, orphanSpend := view.Orphans()
	status := fleetStatus{
		Cluster: s.Fleet.Cluster, Project: s.Fleet.Project, HourlySpend: view.Spend.Format(view.Currency), Pools: []poolStatus{},
		Orphans: s.describeServers(orphans, view), OrphanHourlySpend: orphanSpend.Format(view.Currency),
	}
	var servers []*capacity.Server
	for _, p := range view.Pools {
		status.Pools = append(status.Pools, s.describePool(p, view.Currency))
		servers = append(servers, p.Servers...)
	}
	status.Servers = s.describeServers(servers, view)
	return status
}

func (f fleetStatus) print(w io.Writer) {
	fmt.Fprintf(w, "Cluster %s, project %d: %s an hour. Team credit: %s.\n", f.Cluster, f.Project, f.HourlySpend, f.Credit)
	if len(f.Pools) > 0 {
		var rows [][]string
		for _, p := range f.Pools {
			state := "can buy"
			if p.Reason != "" {
				state = p.Reason + ": " + p.Message
			}
			rows = append(rows, []string{p.Name, fmt.Sprint(p.MinSize), fmt.Sprint(p.MaxSize), strconv.Itoa(p.Ready), strconv.Itoa(p.Deploying), p.HourlySpend, state})
		}
		fmt.Fprintln(w)
		table(w, "POOL MIN MAX READY DEPLOYING SPEND/H STATE", rows)
	}
	if len(f.Servers) > 0 {
		fmt.Fprintln(w)
		f.Servers.print(w)
	}
	if len(f.Orphans) > 0 {
		fmt.Fprintf(w, "\nOrphans, at %s an hour. No pool known here has them; `cleanup --orphans` deletes them.\n", f.OrphanHourlySpend)
		f.Orphans.print(w)
	}
}

type serverList []v1alpha1.ServerStatus

func (s *session) describeServers(servers []*capacity.Server, view *capacity.View) serverList {
	list := serverList{}
	now := time.Now()
	for _, server := range servers {
		status := server.Status(view.Currency, now)
		if s.Fleet.Kube == nil && (server.Phase == lifecycle.PhaseJoining || server.Phase == lifecycle.PhaseUnjoined) {
			// Without the cluster, it is unknown whether the server has joined.
			status.Phase = "Running"
			status.Reason = ""
		}
		list = append(list, status)
	}
	slices.SortFunc(list, func(a, b v1alpha1.ServerStatus) int {
		return cmp.Or(cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Order, b.Order))
	})
	return list
}

func (l serverList) print(w io.Writer) {
	var rows [][]string
	for _, s := range l {
		var id, paidUntil, age string
		if s.ID != 0 {
			id = strconv.Itoa(s.ID)
		}
		if s.PaidUntil != nil {
			paidUntil = s.PaidUntil.Local().Format("15:04")
		}
		if s.Created != nil {
			age = duration.HumanDuration(time.Since(s.Created.Time))
		}
		rows = append(rows, []string{id, s.Pool, s.Plan, s.Region, s.Market, s.Phase, s.Node, s.HourlyPrice, paidUntil, age, s.Reason})
	}
	table(w, "ID POOL PLAN REGION MARKET PHASE NODE PRICE/H PAID-UNTIL AGE REASON", rows)
}
