package scenario

import (
	"bytes"
	"fmt"
	"math"
)

// axis has round ends and round steps.
type axis struct{ low, high, step float64 }

func newAxis(low, high float64) axis {
	span := max(high-low, 1)
	step := math.Pow(10, math.Floor(math.Log10(span)))
	switch {
	case span < 2*step:
		step /= 5
	case span < 5*step:
		step /= 2
	}
	return axis{max(0, math.Ceil(low/step)-1) * step, (math.Floor(high/step) + 1) * step, step}
}

func (a axis) share(value float64) float64 { return (value - a.low) / (a.high - a.low) }

func (a axis) marks() (values []float64) {
	for value := a.low; value < a.high+a.step/2; value += a.step {
		values = append(values, value)
	}
	return values
}

// drawChart draws each case's mean wait against its bill, as SVG.
func drawChart(cases []replayCase, outcomes map[string]outcome) []byte {
	const left, top, width, height = 60.0, 44.0, 560.0, 300.0
	cheapest, dearest, slowest := math.Inf(1), 0.0, 0.0
	for _, o := range outcomes {
		cheapest, dearest, slowest = min(cheapest, o.Bill), max(dearest, o.Bill), max(slowest, o.MeanWait)
	}
	bills, waits := newAxis(cheapest, dearest), newAxis(0, slowest)
	x := func(bill float64) float64 { return left + width*bills.share(bill) }
	y := func(wait float64) float64 { return top + height*(1-waits.share(wait)) }

	var svg bytes.Buffer
	line := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	line(`<svg xmlns="http://www.w3.org/2000/svg" width="760" height="400" font-family="sans-serif" font-size="13">`)
	line(`<rect width="760" height="400" fill="white"/>`)
	line(`<text x="%g" y="24" font-weight="bold">A pod's mean wait against the bill. Lower and further left is better.</text>`, left)
	for _, wait := range waits.marks() {
		line(`<path d="M%g %.0fh%g" stroke="#ddd"/><text x="%g" y="%.0f" text-anchor="end" fill="#666">%.6g s</text>`, left, y(wait), width, left-8, y(wait)+4, wait)
	}
	for _, bill := range bills.marks() {
		line(`<path d="M%.0f %gv%g" stroke="#ddd"/><text x="%.0f" y="%g" text-anchor="middle" fill="#666">%.6g</text>`, x(bill), top, height, x(bill), top+height+18, bill)
	}
	line(`<text x="%g" y="%g" text-anchor="middle" fill="#666">Bill, EUR</text>`, left+width/2, top+height+42)
	for _, c := range cases {
		o, color := outcomes[c.name], "#1f5fa8"
		if c.baseline {
			color = "#c2703a"
		}
		line(`<g fill="%s" transform="translate(%.0f %.0f)"><circle r="5"/><text x="9" y="-7">%s: %.0f s, %.0f EUR</text></g>`,
			color, x(o.Bill), y(o.MeanWait), c.name, o.MeanWait, o.Bill)
	}
	line("</svg>")
	return svg.Bytes()
}
