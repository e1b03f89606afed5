package scenario

import (
	"bytes"
	"fmt"
	"math"
)

// drawChart draws demand, fleet and spend of two replays as SVG.
func drawChart(baseline, ours []sample) []byte {
	const left, width, height, gap = 50.0, 890.0, 130.0, 50.0
	hours := max(baseline[len(baseline)-1].hour, ours[len(ours)-1].hour)
	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="960" height="550" font-family="sans-serif" font-size="12">`+"\n")
	fmt.Fprintln(&svg, `<rect width="960" height="550" fill="white"/>`)
	fmt.Fprintln(&svg, `<text x="720" y="22" fill="#c2703a">━ baseline</text><text x="810" y="22" fill="#1f5fa8">━ cherry-autoscaler</text>`)
	for i, panel := range []struct {
		title string
		value func(sample) float64
	}{
		{"Demand: CPUs that pods ask for, waiting or running", func(s sample) float64 { return s.demand }},
		{"Fleet: CPUs of the servers being paid for", func(s sample) float64 { return s.fleet }},
		{"Spend so far, EUR", func(s sample) float64 { return s.bill }},
	} {
		top, peak := 32+float64(i)*(height+gap), 1.0
		for _, s := range append(baseline[:len(baseline):len(baseline)], ours...) {
			peak = max(peak, panel.value(s))
		}
		peak = math.Ceil(peak/20) * 20
		fmt.Fprintf(&svg, `<text x="%g" y="%g" font-weight="bold">%s</text>`+"\n", left, top-10, panel.title)
		for _, share := range []float64{0, 0.5, 1} {
			y := top + height*(1-share)
			fmt.Fprintf(&svg, `<path d="M%g %gh%g" stroke="#ddd"/><text x="%g" y="%g" text-anchor="end">%g</text>`+"\n", left, y, width, left-6, y+4, peak*share)
		}
		for hour := 0.0; hour < hours; hour += 6 * math.Ceil(hours/48) {
			fmt.Fprintf(&svg, `<text x="%.0f" y="%g" text-anchor="middle" fill="#666">%g h</text>`+"\n", left+width*hour/hours, top+height+16, hour)
		}
		for line, samples := range [][]sample{baseline, ours} {
			fmt.Fprintf(&svg, `<polyline fill="none" stroke="%s" stroke-opacity="0.85" points="`, []string{"#c2703a", "#1f5fa8"}[line])
			for _, s := range samples {
				fmt.Fprintf(&svg, "%.0f,%.0f ", left+width*s.hour/hours, top+height*(1-panel.value(s)/peak))
			}
			fmt.Fprintln(&svg, `"/>`)
		}
	}
	fmt.Fprintln(&svg, "</svg>")
	return svg.Bytes()
}
