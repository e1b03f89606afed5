package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shopspring/decimal"
	"github.com/spf13/cobra"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

type planFilter struct {
	pool, market, sort, minMemory, maxPrice string
	regions                                 []string
	requirements                            v1alpha1.Requirements
	inStock                                 bool
}

var planOrders = map[string]func(a, b offering.Offering) int{
	"price":  offering.ComparePrice,
	"cpu":    func(a, b offering.Offering) int { return cmp.Compare(a.Hardware.CPUs, b.Hardware.CPUs) },
	"memory": func(a, b offering.Offering) int { return cmp.Compare(a.Hardware.Memory, b.Hardware.Memory) },
	"stock":  func(a, b offering.Offering) int { return cmp.Compare(stockOf(b), stockOf(a)) },
	"name":   func(a, b offering.Offering) int { return cmp.Compare(strings.ToLower(a.Plan), strings.ToLower(b.Plan)) },
}

func stockOf(o offering.Offering) int {
	if o.Stock == nil {
		return -1
	}
	return *o.Stock
}

func plansCommand(s *session) *cobra.Command {
	var f planFilter
	cmd := &cobra.Command{
		Use:   "plans",
		Short: "List what is on sale, or what a pool would choose from",
		Long: `Lists each plan in each region and market, with its shape, stock and hourly price.
PRICE/MONTH is for a monthly term, which the autoscaler never buys.
CPUS is the catalogue's count, which on bare metal is often cores and not threads.`,
		Example: `  autoscaler plans --region=LT-Siauliai --min-cpu=8 --in-stock
  autoscaler plans --market=spot --sort=cpu -o json
  autoscaler plans -f pools.yaml --pool=workers`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := errors.Join(f.check(), s.open()); err != nil {
				return Usage(err)
			}
			list, err := f.list(cmd.Context(), s)
			if err != nil {
				return err
			}
			return s.show(list)
		},
	}
	fs := cmd.Flags()
	fs.StringVar(&f.pool, "pool", "", "Only what this pool would choose from now, in its order of preference.")
	fs.StringSliceVar(&f.regions, "region", nil, "Only these regions.")
	fs.StringVar(&f.market, "market", "", "Only on-demand or spot.")
	fs.StringSliceVar(&f.requirements.Types, "type", nil, "Only these plan types, such as baremetal or vps.")
	fs.StringVar(&f.requirements.Architecture, "arch", "", "Only amd64 or arm64.")
	fs.Int64Var(&f.requirements.MinCPU, "min-cpu", 0, "At least this many CPUs.")
	fs.StringVar(&f.minMemory, "min-memory", "", "At least this much memory, such as 64Gi.")
	fs.StringVar(&f.maxPrice, "max-price", "", "At most this hourly price.")
	fs.BoolVar(&f.inStock, "in-stock", false, "Leave out what is sold out.")
	fs.StringVar(&f.sort, "sort", "", "By price, cpu, memory, stock or name. Default: price, or the pool's order.")
	return cmd
}

func (f *planFilter) check() error {
	f.requirements.MaxHourlyPrice = v1alpha1.Price(f.maxPrice)
	errs := []error{pool.Within("--max-price", pool.CheckPrice(f.requirements.MaxHourlyPrice))}
	oneOf := func(flag, value string, allowed ...string) {
		if value != "" && !slices.Contains(allowed, value) {
			errs = append(errs, fmt.Errorf("--%s: %q must be one of %s", flag, value, strings.Join(allowed, ", ")))
		}
	}
	oneOf("market", f.market, string(v1alpha1.OnDemand), string(v1alpha1.Spot))
	oneOf("arch", f.requirements.Architecture, "amd64", "arm64")
	oneOf("sort", f.sort, "price", "cpu", "memory", "stock", "name")
	if f.minMemory != "" {
		amount, err := pool.ParseQuantity(f.minMemory)
		f.requirements.MinMemory = &amount
		if err != nil || amount.CmpInt64(1<<20) < 0 {
			errs = append(errs, fmt.Errorf("--min-memory: %q must be a quantity with a unit, such as 64Gi", f.minMemory))
		}
	}
	return errors.Join(errs...)
}

func (f *planFilter) list(ctx context.Context, s *session) (planList, error) {
	if f.pool != "" && s.usesClusterPools() {
		if err := s.connect(ctx); err != nil {
			return nil, fmt.Errorf("%w; or pass the pool with -f", err)
		}
	}
	catalogue, err := s.readCatalogue(ctx)
	if err != nil {
		return nil, err
	}
	regions, err := catalogue.Regions(f.regions)
	if err != nil {
		return nil, Usage(err)
	}
	offerings := catalogue.All()
	f.warnOfTypes(s.log, offerings)
	order := cmp.Or(f.sort, "price")
	if f.pool != "" {
		offerings, err = f.ofPool(ctx, s, catalogue)
		if err != nil {
			return nil, err
		}
		order = f.sort
	}
	offerings = slices.DeleteFunc(offerings, func(o offering.Offering) bool { return !f.keeps(o, regions) })
	if order != "" {
		slices.SortStableFunc(offerings, planOrders[order])
	}

	list := planList{}
	for _, o := range offerings {
		list = append(list, planRow{
			Key: o.Key, Type: o.Hardware.Type, Architecture: o.Architecture(), CPUs: o.Hardware.CPUs,
			MemoryGB: float64(o.Hardware.Memory) / 1e9, DiskGB: float64(o.Hardware.Disk) / 1e9,
			Stock: o.Stock, HourlyPrice: o.Price, Currency: catalogue.Currency,
			Hourly: moneyOf(o.Price, catalogue.Currency), Monthly: moneyOf(o.Monthly, catalogue.Currency),
		})
	}
	return list, nil
}

// warnOfTypes tells a mistyped --type from a filter that only matches nothing.
func (f *planFilter) warnOfTypes(w io.Writer, offerings []offering.Offering) {
	var types []string
	for _, o := range offerings {
		types = append(types, o.Hardware.Type)
	}
	types = slices.Compact(slices.Sorted(slices.Values(types)))
	for _, wanted := range f.requirements.Types {
		if !slices.Contains(types, strings.ToLower(wanted)) {
			fmt.Fprintf(w, "Warning: no plan has the type %q; the types are %s.\n", wanted, strings.Map(printable, strings.Join(types, ", ")))
		}
	}
}

// ofPool returns the offerings that the loop would choose from.
func (f *planFilter) ofPool(ctx context.Context, s *session, catalogue *offering.Catalogue) ([]offering.Offering, error) {
	p, err := pick(s.pools(ctx, catalogue), f.pool)
	if err != nil {
		return nil, err
	}
	if p.Broken != "" {
		return nil, fmt.Errorf("pool %s: %s", p.Name, p.Broken)
	}
	spec := capacity.NewSpec(p, s.Fleet.Times).WithCatalogue(catalogue)
	if len(spec.Offerings) == 0 {
		return nil, pool.Within("pool "+p.Name, spec.Problem)
	}
	for _, problem := range pool.Problems(spec.Problem) {
		fmt.Fprintln(s.log, "Warning:", problem)
	}
	return spec.Shortlist(capacity.Supply{}, time.Now()), nil
}

func (f *planFilter) keeps(o offering.Offering, regions []string) bool {
	r := f.requirements
	r.Architecture = cmp.Or(r.Architecture, o.Architecture())
	return o.Meets(&r) && (len(regions) == 0 || slices.Contains(regions, o.Region)) &&
		(f.market == "" || f.market == string(o.Market)) && (!f.inStock || stockOf(o) != 0)
}

type planRow struct {
	offering.Key
	Type         string              `json:"type"`
	Architecture string              `json:"architecture"`
	CPUs         int64               `json:"cpus"`
	MemoryGB     float64             `json:"memoryGB"`
	DiskGB       float64             `json:"diskGB"`
	Stock        *int                `json:"stock"`
	HourlyPrice  decimal.NullDecimal `json:"hourlyPrice"`
	Currency     string              `json:"currency"`
	// Hourly says the same as the two fields above, which scripts may rely on.
	Hourly  *money `json:"hourly"`
	Monthly *money `json:"monthly"`
}

type planList []planRow

func (l planList) print(w io.Writer) {
	if len(l) == 0 {
		fmt.Fprintln(w, "No plan matches.")
		return
	}
	var rows [][]string
	for _, r := range l {
		stock := "unknown"
		if r.Stock != nil {
			stock = strconv.Itoa(*r.Stock)
		}
		monthly := "-"
		if r.Monthly != nil {
			monthly = r.Monthly.String()
		}
		rows = append(rows, []string{
			r.Plan, r.Type, r.Architecture, fmt.Sprint(r.CPUs), fmt.Sprintf("%g GB", r.MemoryGB), fmt.Sprintf("%g GB", r.DiskGB),
			r.Region, string(r.Market), stock, r.Hourly.String(), monthly,
		})
	}
	table(w, "PLAN TYPE ARCH CPUS MEMORY DISK REGION MARKET STOCK PRICE/H PRICE/MONTH", rows)
}
