package resolve

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/target"
)

func TestAKernelResolvesToRangesAndLocations(t *testing.T) {
	x86 := arch.Ref(target.X86_64)
	m := record.Module{Config: record.Config{Spec: x86.Spec(), Version: 5}}
	kernel, k := m.Kernels.Add(nil)
	function, f := m.Functions.Add(&k.Routines)
	body, outer := m.Scopes.Add(nil)
	block, inner := m.Scopes.Add(&outer.Children)
	*f = record.Function{Scope: body, Kernel: kernel, IsKernel: true}
	outer.Function = function
	*inner = record.Scope{Kind: record.LexicalBlock, Depth: 1, Function: function, Parent: body}
	for i, scope := range []record.ScopeID{body, block, body, block} {
		m.Rows.Add(k, scope, record.Offset(16*i), record.Position{}, record.RowFlags{})
	}
	_, v := m.Variables.Add(&inner.Variables)
	for _, from := range []uint32{20, 16} { // they meet, in one register
		_, live := m.LiveRanges.Add(&v.OverOffsets)
		*live = record.LiveRange{From: from, To: from + 4, Location: m.RefTo(record.Location{Kind: record.InRegister, Register: target.RAX})}
	}

	var (
		r      Resolver
		report record.Report
		files  Files
	)
	module := r.Module(&m, &Output{Processor: x86.Processor(), AddressSize: 8, Placements: []Placement{{Size: 64}}}, &report)
	files.Reset(&m, &module.Units[0])
	got := r.Kernel(kernel, &files)
	require.Equal(t, record.Report{}, report)
	assert.Len(t, got.Rows, 4)
	assert.Equal(t, []Range{{0, 64}}, got.Routines[0].Ranges)
	resolved := got.Routines[0].Children[0]
	assert.Equal(t, []Range{{16, 32}, {48, 64}}, resolved.Ranges)
	assert.Equal(t, []Location{{Range: Range{16, 24}, Expression: []byte{dw.OpReg0}}}, resolved.Variables[0].Locations)
}
