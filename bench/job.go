package bench

import (
	"fmt"

	"github.com/dwarfgen/dwarfgen/elfpack"
)

// Job is the part of a measurement that is timed. One that writes an ELF file
// returns no sections.
type Job func() (elfpack.Debug, error)

// ReusingJob is S with one module for all kernels.
const ReusingJob = "S-reusing"

// Prepare generates the input of a job: one in Names, [ReusingJob], or
// one from [Growth.JobName].
func Prepare(name string) (Job, error) {
	if name == ReusingJob {
		return Named("S").RunReusing, nil
	}
	if _, ok := shapes[name]; ok {
		return Named(name).Run, nil
	}
	if job := prepareGrowth(name); job != nil {
		return job, nil
	}
	return nil, fmt.Errorf("there is no job %q", name)
}
