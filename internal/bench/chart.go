//go:build linux

package main

import (
	"fmt"
	"math"
	"strings"
)

// drawChart plots each trial's lag against its outage, both on log scales, and joins each tool's medians.
func drawChart(tools []tool, byTool map[string][]trial) string {
	const left, right, top, bottom = 70.0, 600.0, 40.0, 360.0
	colours := []string{"#0072b2", "#d55e00", "#e69f00", "#009e73", "#cc79a7"} // told apart with colour blindness too
	x := func(seconds float64) float64 { return left + (right-left)*math.Log(seconds/0.18)/math.Log(25/0.18) }
	y := func(ms float64) float64 { return bottom - (bottom-top)*math.Log(min(max(ms, 1), 1500))/math.Log(1500) }

	var svg strings.Builder
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	draw(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 410" font-family="sans-serif" font-size="13">`)
	draw(`<rect width="760" height="410" fill="#fff"/>`)
	draw(`<text x="%.0f" y="22" font-size="15" font-weight="bold">Lag after a port opens: every trial, and the medians</text>`, left)
	draw(`<text x="%.0f" y="400" text-anchor="middle">Length of the outage</text>`, (left+right)/2)
	for _, ms := range []float64{1, 10, 100, 1000} {
		draw(`<path d="M%.0f %.1fH%.0f" stroke="#ddd"/><text x="%.0f" y="%.1f" text-anchor="end">%g ms</text>`, left, y(ms), right, left-6, y(ms)+4, ms)
	}
	for _, seconds := range []float64{0.2, 0.5, 1, 2, 5, 10, 20} {
		draw(`<text x="%.1f" y="%.0f" text-anchor="middle">%g s</text>`, x(seconds), bottom+20, seconds)
	}
	for i, tool := range tools {
		draw(`<g fill="%s" opacity="0.35">`, colours[i])
		for _, trial := range byTool[tool.name] {
			draw(`<circle cx="%.1f" cy="%.1f" r="2.5"/>`, x(trial.outage.Seconds()), y(milliseconds(trial.lag)))
		}
		var points string
		for j, window := range windows {
			points += fmt.Sprintf("%.1f,%.1f ", x((window.from+window.to)/2), y(summarise(byTool[tool.name], j).lag))
		}
		draw(`</g><polyline points="%s" fill="none" stroke="%s" stroke-width="3"/>`, points, colours[i])
		draw(`<path d="M%.0f %dh20" stroke="%s" stroke-width="3"/><text x="%.0f" y="%d">%s</text>`, right+15, 60+22*i, colours[i], right+41, 64+22*i, tool.name)
	}
	draw(`</svg>`)
	return svg.String()
}
