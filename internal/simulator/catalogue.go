package simulator

import (
	"fmt"
	"time"

	"github.com/shopspring/decimal"
)

// Regions are the slugs of Cherry's regions.
var Regions = []string{Lithuania, Amsterdam, "SE-Stockholm", "DE-Frankfurt", "US-Chicago", "SG-Singapore", "JP-Tokyo"}

// The regions and plans that scenarios use most.
const (
	Lithuania = "LT-Siauliai"
	Amsterdam = "NL-Amsterdam"
	Metal     = "amd-ryzen-9950x"
	VPS       = "B2-4-4gb-80s-shared"
	VDS       = "C1-8-32gb-400nv-perf"
	GPUMetal  = "simulated-gpu"
	ARM       = "simulated-arm"
)

// Images are on offer for every plan.
var Images = []string{"ubuntu_24_04_64bit", "debian_12_64bit"}

// Plan is an entry of the catalogue.
type Plan struct {
	Slug, Type string
	// Cores is what the API reports, and CPUs what the kubelet finds.
	Cores, CPUs      int
	MemoryGB, DiskGB int
	GPUs             int
	// A zero price is left out of replies.
	Hourly, SpotHourly decimal.Decimal
	Deploy             time.Duration
	// Stock and SpotStock are by region. The plan is sold where Stock has an entry.
	Stock, SpotStock map[string]int
	// Frozen keeps a deleted server from going back into stock.
	Frozen bool
}

// Monthly is the price of a monthly term: that of 580 hours, which is close to the real plans' ratio.
func (p *Plan) Monthly() decimal.Decimal {
	return p.Hourly.Mul(decimal.NewFromInt(580))
}

func (p *Plan) stock(spot bool) map[string]int {
	if spot {
		return p.SpotStock
	}
	return p.Stock
}

// NewPlan makes a plan whose core count is right, with the same stock in each of the regions.
func NewPlan(slug string, cpus, memoryGB int, hourly string, stock int, regions ...string) *Plan {
	p := &Plan{
		Slug: slug, Type: "baremetal", Cores: cpus, CPUs: cpus, MemoryGB: memoryGB, DiskGB: 1000,
		Hourly: decimal.RequireFromString(hourly), Deploy: 15 * time.Minute, Stock: map[string]int{}, SpotStock: map[string]int{},
	}
	for _, region := range regions {
		p.Stock[region], p.SpotStock[region] = stock, stock
	}
	return p
}

// Catalogue returns the default plans. The first three have the slugs, shapes and prices of real ones; the rest are made up.
func Catalogue() []*Plan {
	metal := NewPlan(Metal, 32, 192, "0.536", 250, Lithuania, Amsterdam)
	metal.Cores, metal.SpotHourly = 16, decimal.RequireFromString("0.4288")
	vps := NewPlan(VPS, 4, 4, "0.0605", 500, Regions[:4]...)
	vps.Type, vps.DiskGB, vps.Deploy = "vps", 80, 2*time.Minute
	vds := NewPlan(VDS, 8, 32, "0.2674", 100, Lithuania, Amsterdam)
	vds.Type, vds.DiskGB, vds.Deploy = "performance-vds", 400, 2*time.Minute
	gpu := NewPlan(GPUMetal, 32, 256, "1.95", 4, Lithuania)
	gpu.GPUs = 2
	arm := NewPlan(ARM, 8, 32, "0.12", 20, Lithuania)
	arm.Type, arm.Deploy = "arm-vds", 2*time.Minute
	return []*Plan{metal, vps, vds, gpu, arm}
}

// LargeCatalogue makes up plans of many shapes, sold in every region.
func LargeCatalogue(count int) []*Plan {
	plans := make([]*Plan, count)
	for i := range plans {
		cpus, perCPU := 2+2*(i/3), 2<<(i%3)
		price := decimal.New(int64(cpus*(120+10*perCPU)+i%7*11), -4)
		plans[i] = NewPlan(fmt.Sprintf("simulated-%dc-%dgb", cpus, cpus*perCPU), cpus, cpus*perCPU, price.String(), 1000, Regions...)
		plans[i].SpotHourly = price.Mul(decimal.New(8, -1))
	}
	return plans
}
