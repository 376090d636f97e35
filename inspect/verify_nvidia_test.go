package inspect_test

import (
	"bytes"
	"debug/dwarf"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/target"
)

func TestVerifyFindsWhatCUDAGDBCannotRead(t *testing.T) {
	plain, err := os.ReadFile("../examples/cuda/testdata/kinds-rdc.cubin")
	require.NoError(t, err)
	type recorder func(*dwarfgen.Module, dwarfgen.Kernel)
	raw := func(class int64, expression ...byte) recorder {
		return func(m *dwarfgen.Module, k dwarfgen.Kernel) {
			k.Var("v", m.Signed("long", 8)).Always(dwarfgen.Raw(expression)).AddAttribute(dwarfgen.NumberAttribute(dwarf.AttrAddrClass, class))
		}
	}
	pointer := func(at dwarfgen.Location) recorder {
		return func(m *dwarfgen.Module, k dwarfgen.Kernel) {
			k.Var("p", m.Const(m.Pointer(m.Signed("int", 4), target.Shared))).Always(at)
		}
	}
	rule := func(r dwarfgen.Rule) recorder { return func(_ *dwarfgen.Module, k dwarfgen.Kernel) { k.Unwind(0, r) } }
	const addressOf4, r1, r20 = "\x03\x04\x00\x00\x00\x00\x00\x00\x00", "\x81\x80\x80\x28", "\x94\x80\x80\x28"
	const kernelColumn = "\xff\xff\xff\xff\x0f"
	for _, c := range []struct {
		check, function string
		record          recorder
		old, with       string // bytes to replace in the output
	}{
		{"", "saxpy", rule(dwarfgen.Outermost()), "", ""},
		{"frame-cfa", "saxpy", rule(dwarfgen.Outermost()), "\x0c" + r1 + "\x00", "\x08" + r1 + "\x00"},
		{"", "leaf", rule(dwarfgen.ReturnAddressIn(target.R(20))), "", ""},
		{"nvidia-return-address", "leaf", rule(dwarfgen.Outermost()), "", ""},
		{"nvidia-return-address", "saxpy", rule(dwarfgen.Outermost()), "\x07" + kernelColumn, "\x08" + kernelColumn},
		{"nvidia-address", "saxpy", raw(4, []byte(addressOf4)...), "", ""},
		{"nvidia-address", "saxpy", raw(6, []byte(addressOf4)...), "", ""},
		{"", "saxpy", func(m *dwarfgen.Module, _ dwarfgen.Kernel) {
			m.Global("c", m.Signed("int", 4)).Always(dwarfgen.SymbolIn(target.Constant, "in_constant", 4))
		}, "", ""},
		{"nvidia-piece", "saxpy", raw(8, []byte(addressOf4+"\x93\x04")...), "", ""},
		{"nvidia-pointer-class", "saxpy", pointer(dwarfgen.Raw([]byte("\x90" + r20))), "", ""},
		{"", "saxpy", pointer(dwarfgen.PerLane(target.R(20))), "", ""},
	} {
		m := dwarfgen.New(target.NVIDIA)
		c.record(m, m.Kernel(c.function, m.File("k.toy", "").Pos(1, 1), nil))
		var out bytes.Buffer
		require.NoError(t, m.Attach(&out, bytes.NewReader(plain)))
		report := verified(t, bytes.ReplaceAll(out.Bytes(), []byte(c.old), []byte(c.with)))
		if c.check != "" {
			assert.Contains(t, checksOf(report), c.check)
			continue
		}
		assert.Empty(t, checksOf(report, inspect.SeverityError))
		assert.NotContains(t, checksOf(report), "nvidia-pointer-class")
	}
}
