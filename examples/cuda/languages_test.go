package cuda

import (
	"bytes"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	dg "github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/examples/internal/gdbtest"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

var forms = []string{"ptx", "cubin"}

// withLanguages returns testdata/languages.ptx or its cubin with a tensor and a tagged union in each memory.
func withLanguages(t *testing.T, form string) (*dg.Module, string) {
	t.Helper()
	m := dg.New(map[string]target.Target{"ptx": target.PTX, "cubin": target.NVIDIA}[form])
	src, i32, f32 := m.File("k.toy", ""), m.Signed("int", 4), m.Float("float", 4)
	shape := m.TaggedUnion(dg.TaggedUnion{Name: "shape", Size: 8, Tag: dg.Member{Type: i32}, Variants: []dg.Variant{
		{Name: "Circle", Value: 1, Members: []dg.Member{{Name: "r", Type: f32, Offset: 4}}}, {Name: "Empty", Default: true},
	}})
	tensor := m.DynamicArray(f32, dg.Descriptor{Size: 24, Data: dg.Field(m.Pointer(f32, target.Global), 0), Dimensions: []dg.Dimension{
		{Count: dg.Field(i32, 8), Stride: dg.Field(i32, 16).Times(4)}, {Count: dg.Field(i32, 12)},
	}})

	k := m.Kernel("saxpy", src.Pos(1, 0), nil)
	places := map[string]func(offset uint64) dg.Location{"global": func(offset uint64) dg.Location { return dg.Symbol("in_global", offset) }}
	a := target.R(7)
	if form == "ptx" {
		k.Begin(15, src.Pos(2, 0))
		k.End(34)
		k.Begin(34, src.Pos(3, 0))
		k.End(36)
		a = target.Virtual("%a")
		places["shared"] = func(offset uint64) dg.Location { return dg.Symbol("in_shared", offset) }
		places["local"] = func(offset uint64) dg.Location { return dg.Symbol("in_local", offset) }
		places["generic"] = func(offset uint64) dg.Location {
			return dg.Indirect(target.Generic, dg.PerLane(target.Virtual("%at")), int64(offset))
		}
	} else {
		k.At(0, src.Pos(2, 0))
		k.At(0x1c0, src.Pos(3, 0)) // the MEMBAR
		places["shared"] = func(offset uint64) dg.Location { return dg.Memory(target.Shared, 0x400+offset) }
		places["local"] = func(offset uint64) dg.Location { return dg.PerLaneSpill(int64(offset)) }
	}
	for _, name := range []string{"global", "generic", "shared", "local"} {
		if at := places[name]; at != nil {
			k.Var(name+"_tensor", tensor).Always(at(0))
			k.Var(name+"_shape", shape).Always(at(24))
		}
	}
	k.Var("register_shape", shape).Always(dg.Constant(1).Piece(0, 4)).Always(dg.PerLane(a).Piece(4, 4))
	k.Var("computed", i32).Always(dg.Computed(dg.PerLane(a), dg.Formula{Offset: 16, Divisor: 1 << 20}))

	plain, err := os.ReadFile("testdata/languages." + form)
	require.NoError(t, err)
	var out bytes.Buffer
	if form == "ptx" {
		require.NoError(t, m.AttachText(&out, plain))
	} else {
		require.NoError(t, m.Attach(&out, bytes.NewReader(plain)))
	}
	return m, testtool.WriteTemp(t, "k."+form, out.Bytes())
}

func TestTensorsAndUnionsOnGPU(t *testing.T) {
	const shape, elements = "{tag = 1, Circle = {r = 2}, Empty = {<No data fields>}}", "{{0, 1, 2}, {3, 4, 5}}"
	g, value := findGPU(t), gdbtest.Print
	for _, form := range forms {
		steps := []gdbtest.Step{
			value("global_shape", shape), value("shared_shape", shape), value("local_shape", shape), value("register_shape", shape),
			value("global_tensor", elements), value("global_tensor[1][2]", "5"), value("computed", "1024"),
			gdbtest.Match("print shared_tensor", "Cannot access memory"), gdbtest.Match("print local_tensor", "Cannot access memory"),
		}
		if form == "ptx" {
			steps = append(steps, value("generic_shape", shape), value("generic_tensor", elements))
		}
		_, module := withLanguages(t, form)
		g.debug(t, module, "k.toy", at(3, 5, steps...))
	}
}

// cuda-gdb reads the tag of a variant part from the host's memory, and a descriptor from generic memory.
func TestTensorsAndUnionsAreAsCUDAGDBReadThem(t *testing.T) {
	for _, form := range forms {
		m, module := withLanguages(t, form)
		require.Len(t, m.Warnings(), 2)
		assert.ErrorContains(t, m.Warnings()[0], `"shared_tensor": cuda-gdb reads a descriptor only`)
		assert.ErrorContains(t, m.Warnings()[1], `"local_tensor": cuda-gdb reads a descriptor only`)
		if form == "cubin" {
			var entries []string
			for _, match := range regexp.MustCompile(`(?m): {5}DW_TAG_(member|variant_part)\s+DW_AT_\w+\s+\((.*)\)`).FindAllStringSubmatch(testtool.Run(t, "llvm-dwarfdump", module), -1) {
				entries = append(entries, match[2])
			}
			assert.Equal(t, []string{`"tag"`, `"Circle"`, `"Empty"`}, entries)
		}
	}
}
