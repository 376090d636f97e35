package bench

import (
	"fmt"

	"github.com/dwarfgen/dwarfgen/elfpack"
)

// Job is the part of a measurement that is timed. One that writes an ELF file
// returns no sections.
type Job func() (elfpack.Debug, error)

// The variants of the workloads.
const (
	PerLaneJob = "I-per-lane" // I for Intel, with typed locations
	FreshJob   = "S-fresh"    // S with a new module for every kernel
)

// Prepare generates the input of a job: one in Names, one of their variants, or
// one from [Growth.JobName].
func Prepare(name string) (Job, error) {
	switch name {
	case PerLaneJob:
		return Named("I").RunPerLane, nil
	case FreshJob:
		return Named("S").RunFresh, nil
	}
	if _, ok := shapes[name]; ok {
		return Named(name).Run, nil
	}
	if job := prepareGrowth(name); job != nil {
		return job, nil
	}
	return nil, fmt.Errorf("there is no job %q", name)
}
