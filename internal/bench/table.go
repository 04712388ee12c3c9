//go:build linux

package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// table is rows of Markdown cells.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

func (t table) render(heading ...string) (text string) {
	for _, cells := range append(table{heading, slices.Repeat([]string{"---"}, len(heading))}, t...) {
		text += "| " + strings.Join(cells, " | ") + " |\n"
	}
	return text
}

func (r *results) section(title, body string) {
	r.tables = append(r.tables, "\n### "+title+"\n\n"+body)
}

func (r *results) goal(measure, goal string, met bool, format string, args ...any) {
	verdict := "yes"
	if !met {
		verdict = "**no**"
	}
	r.goals.add(measure, goal, fmt.Sprintf(format, args...), verdict)
}

func (r *results) timesLess(measure string, factor float64, unit string, ours, theirs float64) {
	r.goal(measure, fmt.Sprintf("%g times less than wait4x", factor), ours*factor <= theirs, "%.1f %s against %.1f: %.1f times less", ours, unit, theirs, theirs/ours)
}

func quantile(values []float64, share float64) float64 {
	return slices.Sorted(slices.Values(values))[int(share*float64(len(values)-1)+0.5)]
}

func milliseconds(duration time.Duration) float64 { return duration.Seconds() * 1000 }
