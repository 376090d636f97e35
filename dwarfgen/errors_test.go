package dwarfgen_test

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"io"
	"math"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	. "github.com/dwarfgen/dwarfgen/dwarfgen" //nolint:revive,staticcheck // the tables read better unqualified
	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/target"
	"github.com/dwarfgen/dwarfgen/visamap"
)

func TestBadInputNamesThePlaceAndWritesNothing(t *testing.T) {
	other := newFixture(target.Intel)
	r1, r2 := Uniform(target.GRF(1)), Uniform(target.GRF(2))
	always := func(loc Location) func(fixture) { return func(f fixture) { f.k.Var("v", f.i32).Always(loc) } }
	const v = `kernel "k": variable "v": `
	for _, c := range []struct {
		target target.Target
		record func(fixture)
		kind   error
		starts string
	}{
		{target.Intel, func(f fixture) { f.k.At(codeSize, f.src.Pos(1, 1)) }, ErrRange, `kernel "k": offset 0x100: the row is past the code`},
		{target.Intel, func(f fixture) { f.k.Var("v", f.i32).Describe(VariableInfo{}).Describe(VariableInfo{}) }, ErrConflict, v + "the variable is described twice"},
		{target.Intel, func(f fixture) { f.k.At(8, other.src.Pos(1, 1)) }, ErrHandle, `kernel "k": offset 0x8: the position's file belongs to another`},
		{target.Intel, func(f fixture) { f.k.At(8, f.src.Pos(-1, 1)) }, ErrInvalid, `kernel "k": offset 0x8: a position needs`},
		{target.Intel, func(f fixture) { f.k.At(8, f.src.Pos(1, 1), Statement, NotStatement) }, ErrConflict, `kernel "k": offset 0x8: the row has a flag and`},
		{target.Intel, func(f fixture) { f.k.Var("v", other.i32) }, ErrHandle, v + "the type belongs to another"},
		{target.Intel, func(f fixture) { f.k.Inline(other.m.Function("f", Pos{}), Pos{}) }, ErrHandle, `kernel "k": the inlined function belongs`},
		{target.Intel, func(f fixture) { f.k.Inline(Function{}, Pos{}) }, ErrInvalid, `kernel "k": the inlined function is missing`},
		{target.Intel, func(f fixture) { f.m.Function("f", Pos{}).At(0, Pos{}) }, ErrInvalid, `function "f": a source function has no code`},
		{target.Intel, func(f fixture) { f.m.Reset(); f.k.At(0, Pos{}) }, ErrHandle, "the scope belongs to another module, or to this one before Reset"},
		{target.Intel, func(f fixture) { f.m.Kernel("k", Pos{}, nil) }, ErrConflict, `two kernels are named "k"`},
		{target.Intel, func(f fixture) { f.m.Kernel("a\x00", Pos{}, nil) }, ErrInvalid, `the kernel name "a\x00" holds NUL`},
		{target.Intel, func(f fixture) { f.m.Kernel("b", Pos{}, nil) }, ErrInvalid, `kernel "b": it has no code`},
		{target.Intel, func(f fixture) { f.k.SetSize(codeSize + 1) }, ErrRange, `kernel "k": offset 0x101: the size is past the code`},
		{target.Intel, func(f fixture) { f.m.File("k.cl", "a"); f.m.File("./k.cl", "b") }, ErrConflict, `file "k.cl" is given two different texts`},
		{target.AMDGPU, func(f fixture) { f.k.SetLanes(16) }, ErrUnsupported, `kernel "k": amdgpu runs [32 64] lanes, not 16`},
		{processor(target.AMDGPU, "gfx90a"), func(f fixture) { f.k.SetLanes(32) }, ErrConflict, `kernel "k": it is given 32 lanes`},

		{target.Intel, func(f fixture) { f.k.End(1) }, ErrInvalid, `kernel "k": index 1: out of order: End without Begin`},
		{target.Intel, func(f fixture) { f.k.Begin(1, Pos{}); f.k.End(2) }, ErrInvalid, `kernel "k": it has IR instructions, but no index map`},
		{target.Intel, func(f fixture) { f.k.SetIndexMap([]visamap.Entry{{Offset: 0x200}}) }, ErrRange, `kernel "k": offset 0x200 is past the code`},
		{target.Intel, func(f fixture) {
			f.k.Begin(1, Pos{})
			f.k.End(4)
			f.k.Begin(3, Pos{})
			f.k.End(5)
			f.k.SetIndexMap(nil)
		}, ErrConflict, `kernel "k": overlapping spans: instruction 0 owns indexes [1, 4) and instruction 1 owns [3, 5)`},

		{target.Intel, func(f fixture) { f.k.Var("v", f.i32).Live(16, 8, r1) }, ErrRange, v + "the range [0x10, 0x8) is reversed"},
		{target.Intel, func(f fixture) { f.k.Var("v", f.i32).Live(0, 0x200, r1) }, ErrRange, v + "offset 0x200: the range [0x0, 0x200) runs past"},
		{target.Intel, func(f fixture) { f.k.Var("v", f.i32).Live(0, 16, r1).Live(8, 24, r2) }, ErrConflict, v + "offset 0x8: it is given two different locations over [0x8, 0x10)"},
		{target.Intel, func(f fixture) { f.k.Var("v", f.i32).Always(r1).Live(8, 24, r2) }, ErrConflict, v + "offset 0x8"},
		{target.Intel, func(f fixture) { f.k.Var("v", f.i32).Always(r1.Piece(0, 2)).Always(r2.Piece(1, 2)) }, ErrConflict, v + "it is given two"},
		{target.Intel, func(f fixture) { f.k.Var("v", f.i32).LiveIndexes(0, 1, r1) }, ErrInvalid, v + "its location is in terms of a virtual ISA"},
		{target.Intel, func(f fixture) { f.k.Param(1, "u", f.i32); f.k.Param(1, "v", f.i32) }, ErrConflict, v + `"u" is parameter 1 too`},
		{target.Intel, func(f fixture) { f.k.Var("v", f.i32).AddAttribute(StringAttribute(dwarf.AttrName, "w")) }, ErrConflict, v + "the entry has attribute 0x3"},
		{target.Intel, func(f fixture) { f.k.Block(Pos{}).Var("v", f.i32).Always(Uniform(target.RAX)) }, ErrUnsupported, v + "unknown register rax"},
		{target.Intel, always(PerLane(target.VGPR(5))), ErrUnsupported, v + "unknown register v5: intel has r0-r511"},
		{target.Intel, always(Uniform(target.GRF(512))), ErrUnsupported, v + "unknown register r512"},
		{target.Intel, always(Uniform(target.GRF(1 << 16))), ErrUnsupported, v + "unknown register"},
		{target.Intel, always(Uniform(target.GRF(1).Byte(32))), ErrInvalid, v + "r1 has no byte 32"},
		{target.Intel, func(f fixture) { f.k.SetLanes(16); always(PerLane(target.GRF(255)))(f) }, ErrInvalid, v + "the lanes from r255 run to r256"},
		{target.Intel, always(PerLane(target.GRF(1)).Stride(6)), ErrInvalid, v + "a stride of 6 bytes"},
		{target.Intel, always(Halves(PerLane(target.GRF(1)), PerLane(target.GRF(3)))), ErrInvalid, v + "only a kernel of 32 lanes has halves"},
		{target.Intel, always(Memory(target.Param, 0)), ErrUnsupported, v + "unknown address space"},
		{target.Intel, always(Frame(0)), ErrInvalid, v + "it is placed in the frame, but its function has no frame base"},
		{target.Intel, always(Location{}), ErrInvalid, v + "the location is missing"},
		{target.Intel, always(r1.Piece(2, 4)), ErrInvalid, v + "a piece ends at bit 48, but the type has 32"},
		{target.Intel, always(Constant(1 << 32)), ErrInvalid, v + "the constant 4294967296 does not fit in 4 bytes"},
		{target.Intel, always(ConstantFloat(1)), ErrInvalid, v + "a floating-point constant needs"},
		{target.Intel, always(ConstantBytes([]byte{1})), ErrInvalid, v + "the constant has 1 bytes"},
		{target.Intel, func(f fixture) { f.k.Var("v", f.i32).Live(0, 8, Raw(make([]byte, 1<<16))) }, ErrLimit, v + "offset 0x0: its location takes 65536 bytes"},
		{target.AMDGPU, always(PerLane(target.VGPR(1))), ErrInvalid, v + "register v1: the location depends on the kernel's lane count"},
		{target.AMDGPU, func(f fixture) { f.k.SetLanes(64); always(PerLane(target.VGPR(256)))(f) }, ErrUnsupported, v + "unknown register v256"},
		{target.AMDGPU, always(PerLane(target.SGPR(1))), ErrInvalid, v + "s1 is shared by all lanes"},
		{target.AMDGPU, always(Indirect(target.Private, Uniform(target.SGPR(33)), 0)), ErrInvalid, v + "stack pointers are scaled on some"},
		{target.NVIDIA, func(f fixture) { f.k.Var("v", f.m.Signed("long", 8)).Always(PerLane(target.R(254))) }, ErrInvalid, v + "8 bytes from R254 run past"},
		{target.NVIDIA, func(f fixture) {
			f.k.Var("v", f.i32).Live(0, 16, Memory(target.Param, 0)).Live(16, 32, Memory(target.Shared, 0))
		}, ErrInvalid, v + "offset 0x10: its locations are in two address spaces"},

		{target.X86_64, func(f fixture) { f.k.Unwind(0x200, Outermost()) }, ErrRange, `kernel "k": offset 0x200: the call-frame rule is outside`},
		{target.X86_64, func(f fixture) { f.k.Unwind(4, SavedAt(target.RBX, -4)) }, ErrUnsupported, `kernel "k": offset 0x4: call-frame rule: the frame offset -4`},
		{target.AMDGPU, func(f fixture) { f.k.Unwind(2, Outermost()) }, ErrInvalid, `kernel "k": offset 0x2: a call-frame rule must be at a multiple of 4`},

		{target.Intel, func(f fixture) { f.m.Forward() }, ErrInvalid, "a type from Forward is never defined"},
		{target.Intel, func(f fixture) { loop := f.m.Forward(); f.m.Define(loop, f.m.Const(loop)) }, ErrInvalid, `type "(unnamed)" contains itself`},
		{target.Intel, func(f fixture) {
			s := f.m.Forward()
			f.m.Define(s, f.m.Struct(Composite{Name: "s", Size: 4, Members: []Member{{Name: "self", Type: s}}}))
		}, ErrInvalid, `type "s" contains itself`},
		{target.Intel, func(f fixture) { s := f.m.Forward(); f.m.Define(s, f.m.Struct(Composite{Name: "s", Owner: s})) }, ErrInvalid, `"s" is nested within itself`},
		{target.Intel, func(f fixture) { f.m.Struct(Composite{Name: "s", Owner: f.i32}) }, ErrInvalid, `"s" is owned by what is no namespace`},
		{target.Intel, func(f fixture) {
			f.m.Struct(Composite{Name: "s", Size: 4, Members: []Member{{Name: "x", Type: f.i32, Offset: 8}}})
		}, ErrRange, `"s": member "x" lies outside the type's 4 bytes`},
		{target.Intel, func(f fixture) {
			f.m.Struct(Composite{Name: "s", Size: 4, Members: []Member{{Name: "x", Type: f.i32, Offset: 2}}})
		}, ErrRange, `"s": member "x" lies outside the type's 4 bytes`},
		{target.Intel, func(f fixture) { f.m.Array(f.i32, -2) }, ErrInvalid, "array count -2"},
		{target.Intel, func(f fixture) { f.m.Pointer(f.i32, target.Region) }, ErrUnsupported, "intel has no region address space"},
		{target.Intel, func(f fixture) {
			for s := f.k.Scope; f.m.Err() == nil; {
				s = s.Block(Pos{})
			}
		}, ErrLimit, `kernel "k": scopes nest deeper than the limit of 1000`},
	} {
		f := newFixture(c.target)
		c.record(f)
		var out bytes.Buffer
		err := f.m.WriteELF(&out)
		if assert.ErrorContains(t, err, c.starts) {
			assert.ErrorIs(t, err, c.kind, c.starts)
			assert.ErrorAs(t, err, new(*Error), c.starts)
		}
		assert.Zero(t, out.Len())
	}
}

func TestTheFirstErrorSticksUntilReset(t *testing.T) {
	f := newFixture(target.Intel)
	f.k.At(0, f.src.Pos(1, 1))
	f.k.Var("v", f.i32).Live(8, 4, Uniform(target.GRF(1)))
	f.k.At(4, f.src.Pos(2, 1))
	f.m.Kernel("", Pos{}, nil)
	var e *Error
	require.ErrorAs(t, f.m.Err(), &e)
	assert.Equal(t, [2]string{"k", "v"}, [2]string{e.Kernel, e.Variable})
	f.m.Reset()
	assert.NoError(t, f.m.Err())
}

func TestFaultsOutsideTheModuleKeepTheirOwnErrors(t *testing.T) {
	f := newFixture(target.AMDGPU)
	binary := writeELF(t, f.m)
	attach := func(binary []byte) error {
		var out bytes.Buffer
		err := f.m.Attach(&out, bytes.NewReader(binary))
		assert.Zero(t, out.Len())
		assert.NotErrorAs(t, err, new(*Error))
		return err
	}
	assert.ErrorIs(t, attach(binary[:len(binary)/2]), elfpack.ErrMalformed)
	foreign := bytes.Clone(binary)
	foreign[18] = byte(elf.EM_SPARC) // e_machine
	assert.ErrorIs(t, attach(foreign), target.ErrUnknown)

	r, w := io.Pipe()
	require.NoError(t, r.Close())
	assert.ErrorIs(t, f.m.WriteELF(w), io.ErrClosedPipe)

	f.m.Kernel("other", Pos{}, nil)
	var missing *elfpack.MissingKernelError
	require.ErrorAs(t, attach(binary), &missing)
	assert.Equal(t, &elfpack.MissingKernelError{Name: "other", Present: []string{"k"}}, missing)
	assert.ErrorIs(t, elfpack.ErrLimit, ErrLimit)
}

func TestKernelsMustNotOverlapOrWrap(t *testing.T) {
	for address, says := range map[uint64]string{0x10ff: `overlaps that of kernel "k"`, math.MaxUint64 - 8: "pass the highest address"} {
		f := newFixture(target.X86_64)
		f.k.SetAddress(0x1000)
		f.m.Kernel("second", Pos{}, make([]byte, 16)).SetAddress(address)
		_, err := f.m.Sections()
		assert.ErrorContains(t, err, says)
	}
}

func TestASectionPastThirtyTwoBitsIsRefused(t *testing.T) {
	defer SetMaxSectionSize(1000)()
	f := newFixture(target.X86_64)
	for range 200 {
		f.k.Var("v", f.i32)
	}
	_, err := f.m.Sections()
	assert.ErrorIs(t, err, ErrLimit)
	assert.ErrorContains(t, err, ".debug_info would hold")
}

// Every method is called with zero and with ordinary arguments, on good, failed, stale and zero receivers.
func TestZeroValuesNeverPanic(t *testing.T) {
	receivers := func(f fixture) []any {
		return []any{f.m, f.src, f.k, f.k.Subroutine("s", Pos{}), f.m.Function("f", Pos{}), f.k.Var("v", f.i32), Uniform(0)}
	}
	states := []func() []any{
		func() []any { return receivers(newFixture(target.Intel)) },
		func() []any { return receivers(newFixture(target.Target{})) },
		func() []any { f := newFixture(target.AMDGPU); defer f.m.Reset(); return receivers(f) },
		func() []any {
			m := New(target.Intel)
			k := m.Kernel("", Pos{}, nil)
			return []any{m, k, k.Var("v", Type{})}
		},
		func() []any { return []any{new(Module), File{}, Kernel{}, Variable{}, Location{}, Pos{}} },
	}
	// The paths that skip checks are taken only for ordinary arguments.
	ordinary := map[reflect.Type]reflect.Value{}
	for _, v := range []any{"name", 4, Offset(4), Uniform(target.GRF(1))} {
		ordinary[reflect.TypeOf(v)] = reflect.ValueOf(v)
	}
	for _, given := range []map[reflect.Type]reflect.Value{nil, ordinary} {
		for _, state := range states {
			for i, sample := range state() {
				for method := range reflect.TypeOf(sample).NumMethod() {
					all := state()
					call := reflect.ValueOf(all[i]).Method(method)
					assert.NotPanics(t, func() {
						call.Call(argumentsOf(call.Type(), given))
						_, _ = all[0].(*Module).Sections()
					}, "%T.%s", sample, reflect.TypeOf(sample).Method(method).Name)
				}
			}
		}
	}
}

// argumentsOf returns a value for each parameter that is not variadic: the one given for its type, or else zero.
func argumentsOf(function reflect.Type, given map[reflect.Type]reflect.Value) (args []reflect.Value) {
	for parameter := range function.Ins() {
		arg, isGiven := given[parameter]
		if !isGiven {
			arg = reflect.Zero(parameter)
		}
		args = append(args, arg)
	}
	if function.IsVariadic() {
		return args[:len(args)-1]
	}
	return args
}

func TestACallOnAZeroHandleWarns(t *testing.T) {
	for name, call := range map[string]func(fixture){
		"row":      func(f fixture) { Scope{}.At(0, f.src.Pos(1, 1)) },
		"variable": func(f fixture) { Scope{}.Var("v", f.i32) },
		"location": func(fixture) { Variable{}.Live(0, 16, Constant(1)) },
		"size":     func(fixture) { Kernel{}.SetSize(16) },
		"checksum": func(fixture) { File{}.SetMD5([16]byte{1}) },
	} {
		f := newFixture(target.X86_64)
		call(f)
		writeELF(t, f.m)
		require.Len(t, f.m.Warnings(), 1, name)
		assert.ErrorIs(t, f.m.Warnings()[0], ErrInvalid, name)
		assert.ErrorContains(t, f.m.Warnings()[0], "zero Scope", name)

		later := newFixture(target.X86_64)
		writeELF(t, later.m)
		assert.Empty(t, later.m.Warnings(), name)
	}
}
