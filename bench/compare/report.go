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

// versus adds a figure of ours beside a peer's. The ratio is rounded down, so
// that it never flatters us.
func (r *report) versus(work string, q quantity, ours float64, peer string, theirs float64) {
	ratio := fmt.Sprintf("%.2fx", math.Floor(theirs/ours*100)/100)
	r.comparisons = append(r.comparisons, []string{work, q.name, q.format(ours), peer, q.format(theirs), ratio})
}

// alone adds a figure that no peer has.
func (r *report) alone(work string, q quantity, ours float64) {
	r.comparisons = append(r.comparisons, []string{work, q.name, q.format(ours), "", "", ""})
}

func (r *report) String() string {
	var tables []string
	if len(r.comparisons) > 0 {
		tables = append(tables, markdown("Work|Figure|dwarfgen|Peer|Peer's figure|Peer ÷ dwarfgen", r.comparisons))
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
