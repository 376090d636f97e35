package main

import (
	"fmt"

	"github.com/dwarfgen/dwarfgen/bench"
)

// maxGrowthRuns keeps the many growths from taking most of the command's time.
const maxGrowthRuns = 3

func growthHeadings() string {
	headings := "Ten times the|From"
	for _, t := range bench.GrowthTargets {
		headings += fmt.Sprintf("|Time, %s|Bytes allocated, %s", t, t)
	}
	return headings
}

func measureGrowth(s *session) error {
	for _, g := range bench.Growths {
		cells := []string{g.Name, fmt.Sprint(g.Count)}
		for _, t := range bench.GrowthTargets {
			c, err := s.measure(min(s.runs, maxGrowthRuns),
				ourProgram(g.JobName(t, bench.GrowthScales[0])), ourProgram(g.JobName(t, bench.GrowthScales[1])))
			if err != nil {
				return err
			}
			small, large := c[0], c[1]
			cells = append(cells,
				fmt.Sprintf("%.1fx, to %s", large.seconds/small.seconds, processorTime.format(large.seconds)),
				fmt.Sprintf("%.1fx, to %s", large.allocatedBytes/small.allocatedBytes, peakMemory.format(large.allocatedBytes)))
		}
		s.report.growths = append(s.report.growths, cells)
	}
	return nil
}
