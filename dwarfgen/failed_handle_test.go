package dwarfgen_test

import (
	"testing"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/target"
)

func TestTheHandleOfAFailedCallTakesRowsAndRanges(t *testing.T) {
	m := dwarfgen.New(target.AMDGPU)
	k := m.Kernel("", dwarfgen.Pos{}, make([]byte, 16))
	k.At(4, dwarfgen.Pos{})
	k.Var("v", dwarfgen.Type{}).Live(0, 4, dwarfgen.Uniform(target.SGPR(0)))
	if m.Err() == nil {
		t.Error("a kernel with no name was taken")
	}
}
