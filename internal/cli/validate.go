package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/shopspring/decimal"
	"github.com/spf13/cobra"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/bootstrap"
	"cherry-autoscaler/internal/controller"
	"cherry-autoscaler/internal/fleet"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

func validateCommand(s *session) *cobra.Command {
	var userDataOf string
	var offline bool
	cmd := &cobra.Command{
		Use:   "validate [FILE...]",
		Short: "Check the key, the project and the pools, without buying",
		Long: `Checks the key, project, plans, regions, images, SSH keys, templates and stock, and lists every problem.
It gives the highest hourly bill that the pools allow. It exits with 1 if there is a problem; warnings do not count.`,
		Example: `  autoscaler validate pools.yaml
  helm template charts/cherry-autoscaler --values values.yaml | autoscaler validate -f -
  autoscaler validate --cloud-config=cloud-config --nodes=0:10:workers
  autoscaler validate -f pools.yaml --user-data=workers`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			s.files = append(s.files, args...)
			v := &validation{session: s, Problems: []string{}, Warnings: []string{}, Pools: []poolCheck{}}
			pools := v.readPools(cmd.Context(), offline)
			if !offline && s.Fleet.Settings != nil && s.Fleet.API != nil && s.Fleet.Project != 0 {
				v.checkAgainstAPI(cmd.Context(), pools)
			}
			if userDataOf != "" {
				if err := v.preview(cmd.Context(), pools, userDataOf); err != nil {
					return err
				}
			}
			if err := s.show(v); err != nil || len(v.Problems) == 0 {
				return err
			}
			return fmt.Errorf("found %s%s", plural(len(v.Problems), "problem"), v.offlineHint())
		},
	}
	cmd.Flags().StringVar(&userDataOf, "user-data", "", "Print this pool's user data, with secrets masked.")
	cmd.Flags().BoolVar(&offline, "offline", false, "Check only what needs no key and no network.")
	return cmd
}

type validation struct {
	session   *session
	catalogue *offering.Catalogue

	Problems []string    `json:"problems"`
	Warnings []string    `json:"warnings"`
	Pools    []poolCheck `json:"pools"`
	// HighestHourlyBill is empty when the catalogue was not read.
	HighestHourlyBill      string `json:"highestHourlyBill,omitempty"`
	HighestHourlyBillMoney *money `json:"highestHourlyBillMoney,omitempty"`
	UserData               string `json:"userData,omitempty"`
}

type poolCheck struct {
	Name                   string `json:"name"`
	MinSize                int32  `json:"minSize"`
	MaxSize                int32  `json:"maxSize"`
	Offerings              int    `json:"offerings"`
	InStock                int    `json:"inStock"`
	HighestHourlyBill      string `json:"highestHourlyBill"`
	HighestHourlyBillMoney *money `json:"highestHourlyBillMoney"`
}

func (v *validation) problem(err error) {
	v.Problems = append(v.Problems, pool.Problems(err)...)
}

func (v *validation) warn(p *pool.Pool, warning string) {
	if warning != "" {
		v.Warnings = append(v.Warnings, "pool "+p.Name+": "+warning)
	}
}

// offlineHint is for someone who has given pools, but has no key.
func (v *validation) offlineHint() string {
	s := v.session
	if s.offline || s.Fleet.Settings == nil || s.Fleet.API != nil || s.usesClusterPools() {
		return ""
	}
	return "; to check only what needs no key, pass --offline"
}

func (v *validation) readPools(ctx context.Context, offline bool) []*pool.Pool {
	s := v.session
	s.offline = offline
	refused := s.open()
	v.problem(refused)
	if s.Fleet.Settings == nil {
		return nil
	}
	if s.usesClusterPools() && len(v.Problems) == 0 && !offline {
		v.problem(pool.Within("no -f and no --nodes were given, so pools come from the cluster", s.connect(ctx)))
	}
	if !offline {
		v.problem(s.Fleet.Require(false))
	}
	v.Warnings = append(v.Warnings, s.Fleet.Warnings...)
	pools := slices.Clone(s.Fleet.Pools)
	for i := range s.declared {
		obj := &s.declared[i]
		p, warning, err := controller.Reader{Settings: s.Fleet.Settings, Joiner: bootstrap.Joiner{Kube: s.Fleet.Kube}}.Read(ctx, obj)
		v.problem(pool.Within("pool "+obj.Name, errors.Join(pool.Beyond(refused, obj.Name, err), pool.Mistyped(obj.Annotations))))
		v.warn(p, warning)
		if p.Bootstrap.UserDataSecretRef != nil && s.Fleet.Kube == nil {
			v.warn(p, "the template in its Secret was not checked; validate it in the cluster, without -f")
		}
		pools = append(pools, p)
	}
	if len(pools) == 0 && len(v.Problems) == 0 {
		v.problem(errors.New("there are no pools: pass -f, or --cloud-config with --nodes"))
	}
	return pools
}

func (v *validation) checkAgainstAPI(ctx context.Context, pools []*pool.Pool) {
	cfg := v.session.Fleet
	err := fleet.ExplainAccess(cfg.API.CheckProject(ctx, cfg.Project), cfg.Project)
	if err == nil {
		v.catalogue, err = v.session.readCatalogue(ctx)
	}
	if err != nil {
		v.problem(err)
		return
	}
	// A value that was refused reads as zero, which would make a bill look small.
	misread := len(v.Problems) > 0
	v.checkSSHKeys(ctx, pools)
	total := decimal.NewNullDecimal(decimal.Zero)
	for _, p := range pools {
		bill := v.checkPool(p, misread)
		total = decimal.NullDecimal{Decimal: total.Decimal.Add(bill.Decimal), Valid: total.Valid && bill.Valid}
	}
	if pool.CheckPrice(v1alpha1.Price(v.session.flag("max-hourly-spend"))) == nil {
		// A refused cap, such as 1e999999999, is among the problems, and would take minutes to compare.
		total = capped(total, cfg.MaxHourlySpend)
	}
	v.HighestHourlyBillMoney = moneyOf(total, v.catalogue.Currency)
	v.HighestHourlyBill = v.HighestHourlyBillMoney.String()
}

func (v *validation) checkSSHKeys(ctx context.Context, pools []*pool.Pool) {
	if !slices.ContainsFunc(pools, func(p *pool.Pool) bool { return len(p.SSHKeyIDs) > 0 }) {
		return
	}
	known, err := v.session.Fleet.API.SSHKeys(ctx, v.session.Fleet.Project)
	if err != nil {
		v.problem(fmt.Errorf("list SSH keys: %w", err))
		return
	}
	for _, p := range pools {
		for _, id := range p.SSHKeyIDs {
			if id > 0 && !slices.Contains(known, id) {
				v.problem(fmt.Errorf("pool %s: SSH key %d does not exist; the account has %v", p.Name, id, slices.Compact(slices.Sorted(slices.Values(known)))))
			}
		}
	}
}

// checkPool returns the pool's highest hourly bill. That is unknown if the pools were misread, or if this one names what is not on sale.
func (v *validation) checkPool(p *pool.Pool, misread bool) decimal.NullDecimal {
	offerings, err := v.catalogue.Expand(p)
	v.problem(pool.Within("pool "+p.Name, err))
	check := poolCheck{Name: p.Name, MinSize: p.MinSize, MaxSize: p.MaxSize, Offerings: len(offerings)}
	limit := pool.Amount(p.MaxHourlySpend)
	bill := decimal.NewNullDecimal(decimal.Zero)
	for _, o := range offerings {
		if o.Stock == nil || *o.Stock > 0 {
			check.InStock++
		}
	}
	if len(offerings) > 0 {
		cheapest := slices.MinFunc(offerings, offering.ComparePrice)
		dearest := slices.MaxFunc(offerings, offering.ComparePrice)
		bill = capped(decimal.NullDecimal{Decimal: dearest.Price.Decimal.Mul(decimal.NewFromInt32(p.MaxSize)), Valid: dearest.Price.Valid}, limit)
		if check.InStock == 0 {
			v.warn(p, "all of its offerings are sold out now")
		}
		if least := cheapest.Price.Decimal.Mul(decimal.NewFromInt32(max(p.MinSize, 1))); limit.Valid && least.GreaterThan(limit.Decimal) {
			v.warn(p, fmt.Sprintf("maxHourlySpend is below %s, the least that %s can cost", least, plural(int(max(p.MinSize, 1)), "server")))
		}
	}
	if i := slices.IndexFunc(offerings, func(o offering.Offering) bool { return o.Hardware.Sockets > 1 }); i >= 0 {
		v.warn(p, fmt.Sprintf("plan %s has several sockets, so its %d CPUs may be too low a guess until a node has joined", offerings[i].Plan, offerings[i].Hardware.CPUs))
	}
	bill.Valid = bill.Valid && !misread && err == nil
	check.HighestHourlyBillMoney = moneyOf(bill, v.catalogue.Currency)
	check.HighestHourlyBill = check.HighestHourlyBillMoney.String()
	v.Pools = append(v.Pools, check)
	return bill
}

func capped(amount, limit decimal.NullDecimal) decimal.NullDecimal {
	if limit.Valid && (!amount.Valid || limit.Decimal.LessThan(amount.Decimal)) {
		return limit
	}
	return amount
}

func (v *validation) preview(ctx context.Context, pools []*pool.Pool, name string) error {
	p, err := pick(pools, name)
	if err != nil {
		return errors.Join(err, v.failure())
	}
	var first offering.Offering
	if v.catalogue != nil {
		if offerings, _ := v.catalogue.Expand(p); len(offerings) > 0 {
			first = offerings[0]
		}
	}
	var info bootstrap.ClusterInfo
	if cfg := v.session.Fleet; cfg.Kube != nil {
		info, err = bootstrap.Joiner{Kube: cfg.Kube}.Info(ctx, p)
		v.problem(err)
	}
	// A template that does not render is among the problems already.
	if text, err := bootstrap.Preview(v.session.Fleet.Cluster, p, first, info); err == nil {
		v.UserData = bootstrap.Mask(text)
	}
	return nil
}

func (v *validation) failure() error {
	var errs []error
	for _, problem := range v.Problems {
		errs = append(errs, errors.New(problem))
	}
	return errors.Join(errs...)
}

func pick(pools []*pool.Pool, name string) (*pool.Pool, error) {
	var names []string
	for _, p := range pools {
		if p.Name == name {
			return p, nil
		}
		names = append(names, p.Name)
	}
	return nil, noSuchPool(name, names)
}

func (v *validation) print(w io.Writer) {
	if v.UserData != "" {
		// The user data stands alone, so that it can be piped into a checker.
		fmt.Fprint(w, v.UserData)
		w = v.session.log
	}
	if len(v.Pools) > 0 {
		var rows [][]string
		for _, p := range v.Pools {
			rows = append(rows, []string{
				p.Name, fmt.Sprint(p.MinSize), fmt.Sprint(p.MaxSize), strconv.Itoa(p.Offerings), strconv.Itoa(p.InStock), p.HighestHourlyBill,
			})
		}
		table(w, "POOL MIN MAX OFFERINGS IN-STOCK HIGHEST-BILL/H", rows)
		bill := v.HighestHourlyBill
		if v.HighestHourlyBillMoney != nil {
			bill += " an hour"
		}
		fmt.Fprintln(w, "\nHighest possible bill:", bill)
	}
	for _, warning := range v.Warnings {
		fmt.Fprintln(w, "Warning:", warning)
	}
	for _, problem := range v.Problems {
		fmt.Fprintln(w, "Problem:", problem)
	}
	if len(v.Problems) == 0 {
		fmt.Fprintln(w, "No problems found.")
	}
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
