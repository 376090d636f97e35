package inspect_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/target"
)

func words(values ...int32) (data []byte) {
	for _, v := range values {
		data = append(data, littleEndian(uint64(v), 4)...)
	}
	return data
}

func optionOf(m *dwarfgen.Module, i32 dwarfgen.Type) dwarfgen.Type {
	return m.TaggedUnion(dwarfgen.TaggedUnion{Name: "option", Size: 4, Tag: dwarfgen.Member{Type: i32}, Variants: []dwarfgen.Variant{
		{Name: "Some", Default: true, Members: []dwarfgen.Member{{Name: "n", Type: i32}}},
		{Name: "None", Value: -1},
	}})
}

// twoLaneState has 2 and -1 in each register, and a descriptor in each lane's private memory.
type twoLaneState struct{}

const descriptorAddress = 0xfffd00 // within a stack on NVIDIA

func (twoLaneState) ReadRegister(_ string, offset int, into []byte) bool {
	return offset < 8 && copy(into, words(2, -1)[offset:]) == len(into)
}

func (twoLaneState) ReadMemory(space target.Space, lane int, address uint64, into []byte) bool {
	data := words(1, 2, 3, 4, 5, 6)
	if space == target.Private {
		data = [][]byte{words(0x1000, 0, 3, 2, 1, 3), words(0x1014, 0, 2, 3, 0, -1)}[lane%2]
		address -= descriptorAddress
	} else {
		address -= 0x1000
	}
	return address < uint64(len(data)) && copy(into, data[address:]) == len(into)
}

func twoLanes(t *testing.T, on target.Target, processor, register string, record func(*dwarfgen.Module, dwarfgen.Kernel, dwarfgen.Location)) *inspect.StackFrame {
	on, err := on.WithProcessor(processor)
	require.NoError(t, err)
	r, err := on.ParseRegister(register)
	require.NoError(t, err)
	m := dwarfgen.New(on)
	k := m.Kernel("k", m.File("k.cl", "").Pos(1, 1), make([]byte, 0x40))
	k.SetLanes(32)
	record(m, k, dwarfgen.PerLane(r))
	var out bytes.Buffer
	require.NoError(t, m.WriteELF(&out))
	assertSound(t, verified(t, out.Bytes()))
	f, err := inspect.Read(&out)
	require.NoError(t, err)
	wave := inspect.Stopped{
		Stop: target.Stop{PC: f.Kernels()[0].Address}, Target: on, State: twoLaneState{}, Lanes: 32,
		Code: func(uint64) (*inspect.File, uint64, error) { return f, 0, nil },
	}
	stacks, err := wave.Stacks(0, 1)
	require.NoError(t, err)
	return stacks[0].Frames[0]
}

func printed(t *testing.T, frame *inspect.StackFrame, path string) string {
	o, err := frame.Find(path)
	require.NoError(t, err)
	return fmt.Sprint(o.Read(0, 0, 1))
}

func TestEachLaneHasItsOwnVariantAndFormula(t *testing.T) {
	for _, c := range []struct {
		on                  target.Target
		processor, register string
	}{{target.AMDGPU, "gfx1100", "v3"}, {target.NVIDIA, "sm_90", "r3"}, {target.Intel, "pvc", "r12"}} {
		frame := twoLanes(t, c.on, c.processor, c.register, func(m *dwarfgen.Module, k dwarfgen.Kernel, r dwarfgen.Location) {
			i32, i64 := m.Signed("int", 4), m.Signed("long", 8)
			k.Var("maybe", optionOf(m, i32)).Always(r)
			k.Var("index", i32).Always(dwarfgen.Computed(r, dwarfgen.Formula{Scale: 2, Offset: 16}))
			k.Var("signed", i64).Live(0, 8, dwarfgen.Computed(r, dwarfgen.Formula{Scale: 9, Divisor: -2, Size: 4, Signed: true}))
			k.Var("short", i64).Always(dwarfgen.Computed(r, dwarfgen.Formula{Offset: -1, Size: 2}))
			k.Var("nibble", m.SignedBits("i4", 4)).Always(r)
			k.Var("nibbles", m.Array(m.UnsignedBits("u4", 4), 2, dwarfgen.Layout{BitStride: 4})).Always(r)
			k.Var("bytes", m.Array(m.UnsignedBits("u1", 1), 2)).Always(r)
		})
		for path, want := range map[string]string{
			"maybe": "[{Some = {n = 2}} {None = {}}]", "maybe.Some.n": "[2 <unavailable>]",
			"index": "[20 14]", "signed": "[-9 4]", "short": "[1 65534]",
			"nibble": "[2 -1]", "nibbles": "[{2, 0} {15, 15}]", "bytes": "[{0, 0} {1, 1}]",
		} {
			assert.Equal(t, want, printed(t, frame, path), "%s on %s", path, c.on)
		}
	}
}

func TestEachLaneHasItsOwnTensor(t *testing.T) {
	for processor, on := range map[string]target.Target{"gfx1100": target.AMDGPU, "sm_90": target.NVIDIA} {
		frame := twoLanes(t, on, processor, map[string]string{"gfx1100": "v3", "sm_90": "r3"}[processor], func(m *dwarfgen.Module, k dwarfgen.Kernel, r dwarfgen.Location) {
			i32 := m.Signed("int", 4)
			data := dwarfgen.Field(m.Pointer(i32, target.Global), 0)
			k.Var("t", m.DynamicArray(i32, dwarfgen.Descriptor{Size: 24, Data: data, Dimensions: []dwarfgen.Dimension{
				{Count: dwarfgen.Field(i32, 8), Stride: dwarfgen.Field(i32, 16).Times(4)},
				{Count: dwarfgen.Field(i32, 12), Stride: dwarfgen.Field(i32, 20).Times(4)},
			}})).Always(dwarfgen.Memory(target.Private, descriptorAddress))
			k.Var("s", m.DynamicArray(i32, dwarfgen.Descriptor{Size: 12, Data: data, Dimensions: []dwarfgen.Dimension{{Count: dwarfgen.Field(i32, 8)}}})).
				Always(dwarfgen.Constant(0x1004).Piece(0, 8)).Always(r.Piece(8, 4))
		})
		// Lane 0 has a transposed view, and lane 1 a reversed row that is broadcast.
		assert.Equal(t, "[{{1, 4}, {2, 5}, {3, 6}} {{6, 5, 4}, {6, 5, 4}}]", printed(t, frame, "t"))
		assert.Equal(t, "[6 <unavailable>]", printed(t, frame, "t[2][1]"))
		assert.Equal(t, "[{2, 3} <unavailable>]", printed(t, frame, "s"))
		tensor := frame.Variables()[slices.IndexFunc(frame.Variables(), func(o inspect.Object) bool { return o.Name == "t" })]
		assert.Equal(t, "int[][]", tensor.Type)
		assert.Equal(t, uint64(3), tensor.Len())
	}
}

// Global memory holds the ints 1 to 6 from 0x1000 on.
func TestAPointerStepsByTheSizeOfItsElement(t *testing.T) {
	frame := twoLanes(t, target.AMDGPU, "gfx1100", "v3", func(m *dwarfgen.Module, k dwarfgen.Kernel, _ dwarfgen.Location) {
		i32 := m.Signed("int", 4)
		triple := m.Struct(dwarfgen.Composite{Name: "triple", Size: 12, Members: []dwarfgen.Member{{Name: "a", Type: i32}, {Name: "c", Type: i32, Offset: 8}}})
		for name, element := range map[string]dwarfgen.Type{"bytes": m.Unsigned("uchar", 1), "ints": i32, "triples": triple, "rows": m.Array(i32, 3)} {
			k.Var(name, m.Pointer(element, target.Global)).Always(dwarfgen.Constant(0x100c))
		}
	})
	for path, want := range map[string]string{
		"*ints": "4", "ints[1]": "5", "ints[-3]": "1", "ints[3]": "<unavailable>", "bytes[1]": "0", "bytes[8]": "6",
		"triples->c": "6", "triples[-1]": "{a = 1, c = 3}", "rows[-1][1]": "2", "*rows": "{4, 5, 6}",
	} {
		assert.Equal(t, "["+want+" "+want+"]", printed(t, frame, path), path)
	}
}

// After the address of its data, lane 0's descriptor has 3, 2, 1, 3, and lane 1's has 2, 3, 0, -1.
func TestBoundsAndTagsThatDifferByLane(t *testing.T) {
	frame := twoLanes(t, target.AMDGPU, "gfx1100", "v3", func(m *dwarfgen.Module, k dwarfgen.Kernel, r dwarfgen.Location) {
		i32 := m.Signed("int", 4)
		field := func(offset int) dwarfgen.Property { return dwarfgen.Field(i32, offset) }
		for name, d := range map[string]dwarfgen.Descriptor{
			"bounded":    {Dimensions: []dwarfgen.Dimension{{LowerBound: dwarfgen.Fixed(2), UpperBound: field(8)}}},
			"allocated":  {Allocated: field(16), Dimensions: []dwarfgen.Dimension{{Count: dwarfgen.Fixed(1)}}},
			"associated": {Associated: field(16), Dimensions: []dwarfgen.Dimension{{Count: dwarfgen.Fixed(1)}}},
		} {
			d.Size, d.Data = 24, dwarfgen.Field(m.Pointer(i32, target.Global), 0)
			k.Var(name, m.DynamicArray(i32, d)).Always(dwarfgen.Memory(target.Private, descriptorAddress))
		}
		k.Var("two", m.TaggedUnion(dwarfgen.TaggedUnion{Name: "two", Size: 4, Tag: dwarfgen.Member{Type: i32}, Variants: []dwarfgen.Variant{
			{Name: "Two", Value: 2, Members: []dwarfgen.Member{{Name: "n", Type: i32}}},
		}})).Always(r)
	})
	for path, want := range map[string]string{
		"bounded": "[{1, 2} {6}]", "allocated": "[{1} <unavailable>]", "associated": "[{1} <unavailable>]", "two": "[{Two = {n = 2}} <unavailable>]",
	} {
		assert.Equal(t, want, printed(t, frame, path), path)
	}
}
