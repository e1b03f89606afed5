package offering

import (
	"cmp"
	"slices"
)

const (
	// MaxShortlist bounds the node groups of a pool with requirements. Each costs a bin-packing run per scale-up.
	MaxShortlist = 12
	// firstChoice is how many of them the most preferred region and market may take.
	firstChoice = 6
)

// Shortlist picks the offerings worth a node group from a ranked list of any length.
// A short list is kept whole. From a long one it takes, among those that can be bought now,
// a spread of sizes in the first region and market, then from the others in turn.
func Shortlist(ranked []Offering, available func(Offering) bool) []Offering {
	if len(ranked) <= MaxShortlist {
		return ranked
	}
	var tiers [][]Offering
	for _, o := range ranked {
		if !available(o) {
			continue
		}
		if len(tiers) == 0 || tiers[len(tiers)-1][0].Rank != o.Rank {
			tiers = append(tiers, nil)
		}
		tiers[len(tiers)-1] = append(tiers[len(tiers)-1], o)
	}
	if len(tiers) == 0 {
		return ranked[:1] // One group stays, to say why nothing can be bought.
	}
	for i := range tiers {
		tiers[i] = byMerit(tiers[i])
	}

	head := min(firstChoice, len(tiers[0]))
	picked := slices.Clone(tiers[0][:head])
	tiers = append(tiers[1:], tiers[0][head:])
	for round := 0; round < MaxShortlist; round++ {
		for _, tier := range tiers {
			if round < len(tier) && len(picked) < MaxShortlist {
				picked = append(picked, tier[round])
			}
		}
	}
	slices.SortStableFunc(picked, func(a, b Offering) int { return cmp.Or(cmp.Compare(a.Rank, b.Rank), ComparePrice(a, b)) })
	return picked
}

// byMerit orders offerings that come sorted by price. It drops each one that a cheaper one
// matches in every way, which a spot server never does for one on demand. It leads with the extremes,
// so that any pod that fits one plan fits a pick.
func byMerit(tier []Offering) []Offering {
	var frontier []Offering
	for _, o := range tier {
		if !slices.ContainsFunc(frontier, func(cheaper Offering) bool {
			has, needed := cheaper.Hardware, o.Hardware
			return (!cheaper.IsSpot() || o.IsSpot()) && has.CPUs >= needed.CPUs && has.Memory >= needed.Memory && has.Disk >= needed.Disk
		}) {
			frontier = append(frontier, o)
		}
	}
	best := func(score func(Offering) float64) Offering {
		return slices.MaxFunc(frontier, func(a, b Offering) int { return cmp.Compare(score(a), score(b)) })
	}
	picks := []Offering{
		best(func(o Offering) float64 { return float64(o.Hardware.CPUs) + float64(o.Hardware.Memory)/1e15 }),
		frontier[0],
		best(func(o Offering) float64 { return float64(o.Hardware.Memory) + float64(o.Hardware.CPUs) }),
		best(func(o Offering) float64 { return float64(o.Hardware.CPUs) / o.Price.Decimal.InexactFloat64() }),
	}
	if picks[0].IsSpot() {
		// A pod that must not run on spot needs a large plan too.
		picks = append(picks, best(func(o Offering) float64 {
			if o.IsSpot() {
				return 0
			}
			return float64(o.Hardware.CPUs)
		}))
	}
	// Halving the step spreads the rest evenly over the range of prices.
	for step := len(frontier) / 2; step > 0; step /= 2 {
		for i := step; i < len(frontier); i += step {
			picks = append(picks, frontier[i])
		}
	}
	seen := map[Key]bool{}
	return slices.DeleteFunc(picks, func(o Offering) bool {
		repeat := seen[o.Key]
		seen[o.Key] = true
		return repeat
	})
}
