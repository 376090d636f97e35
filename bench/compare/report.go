package main

import (
	"fmt"
	"math"
	"strings"
)

// report holds the cells of the tables.
type report struct{ comparisons, growths [][]string }

// quantity is a kind of figure, of which less is better.
type quantity struct {
	name   string
	format func(float64) string
}

const mebibyte = 1 << 20

var (
	processorTime = quantity{"time", func(seconds float64) string { return fmt.Sprintf("%.1f ms", seconds*1e3) }}
	kernelTime    = quantity{"time a kernel", func(seconds float64) string { return fmt.Sprintf("%.1f µs", seconds*1e6) }}
	peakMemory    = quantity{"peak memory", func(n float64) string { return fmt.Sprintf("%.1f MiB", n/mebibyte) }}
	allocations   = quantity{"allocations a kernel", func(n float64) string { return fmt.Sprintf("%.2f", n) }}
)

func sizeOf(what string) quantity {
	return quantity{what, func(n float64) string { return fmt.Sprintf("%.0f B", n) }}
}

// goal has the least ratios of the peer's figure to ours that must be reached
// and that are aimed at. Zero is none.
type goal struct{ must, aim float64 }

// versus adds a figure of ours beside a peer's. The ratio is rounded down, so
// that a miss never looks like a match.
func (r *report) versus(work string, q quantity, ours float64, peer string, theirs float64, g goal) {
	ratio := theirs / ours
	judge := func(least float64) string {
		if least == 0 {
			return ""
		}
		return verdict(fmt.Sprintf("%.3gx", least), ratio >= least)
	}
	r.comparisons = append(r.comparisons, []string{
		work, q.name, q.format(ours), peer, q.format(theirs), fmt.Sprintf("%.2fx", math.Floor(ratio*100)/100), judge(g.must), judge(g.aim),
	})
}

// alone adds a figure that no peer has, with any verdicts.
func (r *report) alone(work string, q quantity, ours float64, must, aim string) {
	r.comparisons = append(r.comparisons, []string{work, q.name, q.format(ours), "", "", "", must, aim})
}

func verdict(goal string, met bool) string {
	if met {
		return goal + ": met"
	}
	return goal + ": **missed**"
}

func (r *report) String() string {
	var tables []string
	if len(r.comparisons) > 0 {
		tables = append(tables, markdown("Work|Figure|dwarfgen|Peer|Peer's figure|Peer ÷ dwarfgen|Must|Aim", r.comparisons))
	}
	if len(r.growths) > 0 {
		tables = append(tables, markdown(growthHeadings(), r.growths))
	}
	return strings.Join(tables, "\n")
}

func markdown(headings string, rows [][]string) string {
	var b strings.Builder
	line := func(cells []string) { fmt.Fprintf(&b, "| %s |\n", strings.Join(cells, " | ")) }
	line(strings.Split(headings, "|"))
	fmt.Fprintf(&b, "|%s\n", strings.Repeat(" --- |", len(rows[0])))
	for _, row := range rows {
		line(row)
	}
	return b.String()
}
