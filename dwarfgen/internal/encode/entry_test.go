package encode

import (
	"debug/dwarf"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/resolve"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/dw"
)

func TestAFormThatTheOutputCannotHoldIsRefused(t *testing.T) {
	for version, refused := range map[int]bool{4: true, 5: false} {
		var (
			out    sections
			w      entryWriter
			report record.Report
		)
		out.reset(&record.Module{Config: record.Config{Version: version, Spec: &arch.Spec{}}}, &resolve.Output{AddressSize: 8})
		w.reset(&out, &report)
		w.begin(dwarf.TagVariable)
		w.attribute(dwarf.AttrConstValue, dw.FormData16)
		w.end(false)
		assert.Equal(t, refused, report.Failed(), "DWARF %d", version)
	}
}
