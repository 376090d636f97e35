package query

import (
	"slices"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/target"
)

// Report is what verification found in a file. Its JSON is a line of verify --json.
type Report struct {
	File      string `json:"file"`
	Target    string `json:"target,omitempty"`
	Processor string `json:"processor,omitempty"`
	*inspect.Report
}

// Verify checks the images. The findings of the allowed [inspect.Checks] are only counted.
func (b *Binary) Verify(allow ...string) (*Report, error) {
	found, err := inspect.VerifyImages(b.worthVerifying(), inspect.VerifyOptions{Allow: allow, DebugDirs: b.options.DebugDirs})
	if err != nil {
		return nil, b.errorf("%w", err)
	}
	if gpu := keep(b.images, isGPU); len(gpu) > 0 && !slices.ContainsFunc(gpu, isMachineCode) {
		b.warnf("no GPU code was checked: there is no machine code in its %s", summarize(gpu))
	} else if why := elsewhere(b.images); len(gpu) == 0 && why != "" {
		b.warnf("no GPU code was checked: %s", why)
	}
	report := &Report{File: b.name, Processor: found.Target.Processor(), Report: found}
	if found.Target != (target.Target{}) {
		report.Target = found.Target.String()
	}
	return report, nil
}
