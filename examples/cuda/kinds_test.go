package cuda

import (
	"bytes"
	"debug/dwarf"
	"encoding/binary"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	dg "github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/examples/internal/gdbtest"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
	"github.com/dwarfgen/dwarfgen/visamap"
)

// This file takes every kind of location and call-frame rule through cuda-gdb.
// The offsets and registers are from nvdisasm's listings of testdata/kinds.cu,
// and the values are those that its source gives thread 5.

// build is one compilation of kinds.cu.
type build struct {
	name, cubin string
	// The symbols of middle and leaf, and where they start if they lie within the kernel.
	middle, leaf           string
	middleStart, leafStart dg.Offset
	// The kernel makes its frame just before framed, and calls middle at call.
	framed, call dg.Offset
	// kept has threadIdx.x throughout the kernel, and middle overwrites it.
	kept target.Register
	// Offsets in middle: after it saves R2, after it saves R16, after it sets R16 to n, and its two calls.
	savedR2, savedR16, setN, callsItself, callsLeaf dg.Offset
	// middle's frame size, and where in it the return address is.
	frame, returnSlot int64
	stored            dg.Offset // in leaf, once slots is written
}

var builds = []build{
	{
		name: "whole", cubin: "testdata/kinds.cubin", middle: "$saxpy$middle", leaf: "$saxpy$leaf", middleStart: 0x480, leafStart: 0x3a0,
		framed: 0x50, call: 0x260, kept: target.R(2),
		savedR2: 0x40, savedR16: 0x90, setN: 0xc0, callsItself: 0x230, callsLeaf: 0x280, frame: 0x28, returnSlot: 0x1c, stored: 0xb0,
	},
	{
		name: "rdc", cubin: "testdata/kinds-rdc.cubin", middle: "middle$3", leaf: "leaf",
		framed: 0x60, call: 0x280, kept: target.R(16),
		savedR2: 0x40, savedR16: 0x70, setN: 0xa0, callsItself: 0x200, callsLeaf: 0x250, frame: 0x20, returnSlot: 0x18, stored: 0xb0,
	},
}

// The lines of kinds.cu that the debugger stops at or shows.
const (
	leafLine, leafReturnLine            = 8, 10
	middleLine, middleCallLine          = 13, 16
	kernelLine, callLine, afterCallLine = 20, 25, 26
)

// kind is a variable of the kernel, as it is at the call of middle.
type kind struct {
	name string
	typ  dg.Type
	at   []dg.Location
	// print is what to print, with %s for the variable; by default the variable itself.
	print, want string
	// warning is part of what recording must say of a kind that cuda-gdb cannot read.
	warning string
}

// addresses are those that only a run can tell.
type addresses struct{ x5, inShared5, slots, inConstant uint64 }

var recordedAddresses = addresses{0x7ffdb8000014, 0x7ffe00000414, 0xfffdb0, 0x7ffdd3e00000}

func kinds(m *dg.Module, known addresses) []kind {
	i32, i64, u8, u16 := m.Signed("int", 4), m.Signed("long", 8), m.Unsigned("byte", 1), m.Unsigned("half_word", 2)
	f32, f64, four := m.Float("float", 4), m.Float("double", 8), m.Array(i32, 4)
	pair := m.Struct(dg.Composite{Name: "pair", Size: 8, Members: []dg.Member{{Name: "a", Type: i32}, {Name: "b", Type: i32, Offset: 4}}})
	bits := m.Struct(dg.Composite{Name: "bits", Size: 4, Members: []dg.Member{{Name: "a", Type: i32, Bits: 5}, {Name: "b", Type: i32, Bits: 27, BitOffset: 5}}})
	toShared := m.Pointer(i32, target.Shared)
	holder := m.Struct(dg.Composite{Name: "holder", Size: 4, Members: []dg.Member{{Name: "p", Type: toShared}}})
	r := func(n int) dg.Location { return dg.PerLane(target.R(n)) }
	ur := func(n int) dg.Location { return dg.Uniform(target.UR(n)) }
	value := func(name string, typ dg.Type, want string, at ...dg.Location) kind {
		return kind{name: name, typ: typ, at: at, print: "%s", want: want}
	}
	unreadable := func(name string, typ dg.Type, warning string, at ...dg.Location) kind {
		return kind{name: name, typ: typ, at: at, warning: warning}
	}
	printed := func(name string, typ dg.Type, expression, want string, at dg.Location) kind {
		return kind{name: name, typ: typ, at: []dg.Location{at}, print: expression, want: want}
	}
	pointer := func(name string, typ dg.Type, want string, at dg.Location) kind {
		return printed(name, typ, "*%s", want, at)
	}
	return []kind{
		value("per_lane", i32, "66056", r(4)),
		value("per_lane_stride", i32, "66056", r(4).Stride(4)),
		value("per_lane_pair", f64, "5.5", r(12)),
		value("per_lane_array", m.Array(i32, 3), "{405, 66056, 1}", r(3)),
		value("per_lane_low_half", u16, "520", r(4)),
		value("per_lane_high_half", u16, "1", dg.PerLane(target.R(4).Byte(2))),
		printed("per_lane_byte", u8, "(int)%s", "2", dg.PerLane(target.R(4).Byte(1))),
		value("uniform", i32, "64", ur(7)),
		value("uniform_pair", pair, "{a = 1024, b = 64}", ur(6)),
		value("uniform_in_r", i32, "1", dg.Uniform(target.R(5))),

		value("at_default", f32, "5", dg.Memory(target.DefaultSpace, known.x5)),
		value("at_global", f32, "5", dg.Memory(target.Global, known.x5)),
		value("at_generic", i32, "405", dg.Memory(target.Generic, known.inShared5)),
		value("at_shared", i32, "405", dg.Memory(target.Shared, 0x414)),
		value("at_local", four, "{305, 306, 307, 308}", dg.Memory(target.Private, known.slots)),
		value("at_mapped_constant", i32, "202", dg.Memory(target.Constant, known.inConstant+4)),
		value("at_param", i32, "64", dg.Memory(target.Param, 0x224)),

		value("via_default", f32, "6", dg.Indirect(target.DefaultSpace, r(6), 4)),
		value("via_global", f32, "4", dg.Indirect(target.Global, r(6), -4)),
		value("via_generic", i32, "406", dg.Indirect(target.Generic, r(8), 4)),
		value("via_shared", i32, "404", dg.Indirect(target.Shared, r(10), -4)),
		value("via_uniform_shared", i32, "402", dg.Indirect(target.Shared, ur(6), 8)),
		value("via_local", i32, "306", dg.Indirect(target.Private, r(11), 4)),
		value("via_param", i32, "64", dg.Indirect(target.Param, ur(7), 0x224-64)),

		value("symbol", i32, "102", dg.Symbol("in_global", 4)),
		value("symbol_of_constant", i32, "202", dg.Symbol("in_constant", 4)),
		value("symbol_in_constant", four, "{201, 202, 203, 204}", dg.SymbolIn(target.Constant, "in_constant", 0)),
		value("symbol_in_generic", i32, "103", dg.SymbolIn(target.Generic, "in_global", 8)),

		value("in_frame", four, "{305, 306, 307, 308}", dg.Frame(-16)),
		value("per_lane_spill", i32, "307", dg.PerLaneSpill(8)),
		value("spill_from", i32, "306", dg.PerLaneSpill(4).From(target.R(11))),
		value("uniform_spill", i32, "308", dg.UniformSpill(12)),

		value("constant", i64, "-80", dg.Constant(-80)),
		value("constant_float", f32, "1.5", dg.ConstantFloat(1.5)),
		value("constant_bytes", pair, "{a = 1, b = 2}", dg.ConstantBytes([]byte{1, 0, 0, 0, 2, 0, 0, 0})),
		value("computed", i32, "-200", dg.Computed(r(3), dg.Formula{Scale: -1, Offset: 5, Divisor: 2})),
		value("computed_pair", i64, "274877907969", dg.Computed(ur(6), dg.Formula{Offset: 1})),
		value("raw", i32, "7", dg.Raw([]byte{0x37, 0x9f})), // DW_OP_lit7, DW_OP_stack_value

		value("pieces", pair, "{a = 64, b = 405}", ur(7).Piece(0, 4), r(3).Piece(4, 4)),
		value("piece_missing", pair, "{a = <optimized out>, b = 405}", r(3).Piece(4, 4)),
		value("piece_constant", pair, "{a = 9, b = 405}", dg.Constant(9).Piece(0, 4), r(3).Piece(4, 4)),
		value("piece_in_frame", pair, "{a = 405, b = 306}", r(3).Piece(0, 4), dg.Frame(-12).Piece(4, 4)),
		value("piece_in_global", pair, "{a = 405, b = 101}", r(3).Piece(0, 4), dg.Symbol("in_global", 0).Piece(4, 4)),
		value("bit_pieces", bits, "{a = 8, b = 405}", r(4).BitPiece(0, 5), r(3).BitPiece(5, 27)),

		pointer("to_default", m.Pointer(f32, target.DefaultSpace), "5", r(6)),
		pointer("to_global", m.Pointer(f32, target.Global), "5", r(6)),
		pointer("to_generic", m.Pointer(i32, target.Generic), "405", r(8)),
		pointer("to_shared", toShared, "405", r(10)),
		pointer("to_shared_uniform", toShared, "400", ur(6)),
		pointer("to_shared_constant", toShared, "401", dg.Constant(0x404)),
		pointer("to_shared_typedef", m.Typedef(dg.Typedef{Name: "tile_pointer", Type: toShared}), "405", r(10)),
		pointer("to_shared_const", m.Const(toShared), "405", r(10)),
		pointer("to_local", m.Pointer(i32, target.Private), "305", r(11)),
		pointer("to_param", m.Pointer(i32, target.Param), "64", dg.Constant(0x224)),
		pointer("to_global_in_param", m.Pointer(m.Array(f32, 2), target.Global), "{0, 1}", dg.Memory(target.Param, 0x210)),
		printed("refers_to_shared", m.Reference(i32, target.Shared), "%s + 0", "405", r(10)),
		printed("to_shared_member", holder, "*%s.p", "405", r(10)),
		printed("to_shared_element", m.Array(toShared, 1), "*%s[0]", "405", r(10)),
		pointer("to_shared_computed", toShared, "406", dg.Computed(r(10), dg.Formula{Offset: 4})),

		value("bfloat", m.Float("bfloat16", 2), "1.5", dg.ConstantBytes([]byte{0xc0, 0x3f})),
		printed("byte_float", m.Float("e4m3", 1), "/x %s", "0x3c", dg.ConstantBytes([]byte{0x3c})),

		unreadable("at_constant", i32, "name its symbol", dg.Memory(target.Constant, 4)),
		unreadable("via_constant", i32, "name its symbol", dg.Indirect(target.Constant, r(5), 3)),
		unreadable("at_local_offset", i32, "no address in local memory", dg.Memory(target.Private, 4)),
		unreadable("piece_in_shared", pair, "a piece in shared", r(3).Piece(0, 4), dg.Memory(target.Shared, 0x404).Piece(4, 4)),
		unreadable("piece_in_param", pair, "a piece in param", r(3).Piece(0, 4), dg.Memory(target.Param, 0x224).Piece(4, 4)),
		unreadable("piece_via_local", pair, "a piece in private", r(3).Piece(0, 4), dg.Indirect(target.Private, r(11), 4).Piece(4, 4)),
	}
}

// describe returns a build's cubin with DWARF, and the kinds that it has.
func (b build) describe(t *testing.T, version int, known addresses) (cubin []byte, all []kind) {
	t.Helper()
	m := dg.New(target.NVIDIA, dg.Version(version))
	src := m.File("kinds.cu", "")
	k := m.Kernel("saxpy", src.Pos(kernelLine, 0), nil)
	k.At(0, src.Pos(kernelLine, 0))
	k.At(b.call, src.Pos(callLine, 0))
	k.At(b.call+0x10, src.Pos(afterCallLine, 0))
	k.Unwind(b.framed, dg.CFA(target.R(1), 16))
	all = kinds(m, known)
	for _, c := range all {
		always, ranged := k.Var(c.name, c.typ), k.Var(c.name+"_ranged", c.typ)
		for _, at := range c.at {
			always.Always(at)
			ranged.Live(b.call, b.call+0x10, at)
		}
	}
	k.Var("i", m.Signed("int", 4)).Always(dg.PerLane(b.kept))
	b.describeCallees(m, k, src)

	plain, err := os.ReadFile(b.cubin)
	require.NoError(t, err)
	var out bytes.Buffer
	require.NoError(t, m.Attach(&out, bytes.NewReader(plain)))
	checkWarnings(t, m, all, version)
	return out.Bytes(), all
}

// checkWarnings makes sure that the kinds which cuda-gdb cannot read are warned of, and no others.
func checkWarnings(t *testing.T, m *dg.Module, all []kind, version int) {
	t.Helper()
	warnings := map[string]string{}
	for _, w := range m.Warnings() {
		var fault *dg.Error
		require.ErrorAs(t, w, &fault)
		warnings[fault.Variable] += w.Error()
	}
	for _, c := range all {
		for _, name := range []string{c.name, c.name + "_ranged"} {
			assert.Equal(t, c.warning == "", warnings[name] == "", "%s: %s", name, warnings[name])
			assert.Contains(t, warnings[name], c.warning, name)
		}
	}
	assert.Equal(t, version == 5, warnings[""] != "", "only DWARF 5 loses the callers: %s", warnings[""])
}

func (b build) describeCallees(m *dg.Module, k dg.Kernel, src dg.File) {
	i32, r := m.Signed("int", 4), target.R
	callee := func(symbol, name string, line int, start dg.Offset) (f dg.Routine) {
		if start == 0 {
			f = m.DeviceFunction(symbol, src.Pos(line, 0), nil).Routine
		} else {
			f = k.Subroutine(symbol, src.Pos(line, 0))
		}
		f.Describe(dg.FunctionInfo{SourceName: name})
		return f
	}

	at := b.middleStart
	middle := callee(b.middle, "middle", middleLine, at)
	middle.At(at, src.Pos(middleLine, 0))
	middle.At(at+b.setN, src.Pos(middleCallLine, 0))
	middle.Unwind(at, dg.ReturnAddressIn(r(20)), dg.Preserved(r(2)), dg.Preserved(r(16)))
	middle.Unwind(at+0x10, dg.CFA(r(1), b.frame))
	middle.Unwind(at+0x30, dg.ReturnAddressAt(b.returnSlot-b.frame))
	middle.Unwind(at+b.savedR2, dg.SavedAt(r(2), 8-b.frame))
	middle.Unwind(at+b.savedR16, dg.SavedAt(r(16), 12-b.frame))
	middle.Unwind(at+b.setN, dg.SavedIn(r(4), r(16)), dg.Clobbered(r(3)), dg.Clobbered(r(20)))
	middle.Param(1, "n", i32).Live(at+b.setN, at+b.callsLeaf+0x10, dg.PerLane(r(16)))
	slots := middle.Var("slots", m.Array(i32, 2))
	slots.Always(dg.PerLaneSpill(0).Piece(0, 4)).Always(dg.Indirect(target.Private, dg.PerLane(r(1)), 4).Piece(4, 4))
	middle.Var("spilled", i32).Always(dg.PerLaneSpill(4))

	// The leaf is given by virtual index: one for each instruction, from 100.
	at = b.leafStart
	leaf := callee(b.leaf, "leaf", leafLine, at)
	var entries []visamap.Entry
	const first, count = 100, 14
	for i := range count {
		entries = append(entries, visamap.Entry{Offset: at + dg.Offset(16*i), Index: visamap.Index(first + i)})
	}
	leaf.SetIndexMap(entries)
	stored := first + visamap.Index(b.stored/16)
	leaf.Begin(first, src.Pos(leafLine, 0))
	leaf.End(stored)
	leaf.Begin(stored, src.Pos(leafReturnLine, 0))
	leaf.End(first + count)
	leaf.UnwindIndex(first, dg.ReturnAddressIn(r(20)), dg.Preserved(r(2)), dg.Preserved(r(16)))
	leaf.UnwindIndex(first+2, dg.CFA(r(1), 16))
	leaf.UnwindIndex(stored+1, dg.ReturnAddressIn(r(14))) // true only once the test has put it there
	leaf.SetFrameBase(dg.Indirect(target.Private, dg.PerLane(r(1)), 0))
	leaf.Var("slots", m.Array(i32, 4)).LiveIndexes(stored, stored+1, dg.Frame(0))
	leaf.Var("last", m.Array(i32, 2)).Always(dg.PerLane(r(10)).Piece(0, 4)).Always(dg.PerLaneSpill(12).Piece(4, 4))
}

// findAddresses relies on cuda-gdb's turning off address randomisation.
func (b build) findAddresses(t *testing.T, g gpu) addresses {
	cubin, _ := b.describe(t, 4, recordedAddresses)
	replies := gdbtest.Run(t, g.debugger, []string{g.host, testtool.WriteTemp(t, "kinds.cubin", cubin)}, []string{
		fmt.Sprintf("break kinds.cu:%d", callLine), "run", "cuda thread 5", `printf "%x%08x %x%08x %x %lx", $R7, $R6, $R9, $R8, $R1, &symbol_in_constant`,
	})
	var found [4]uint64
	fields := strings.Fields(replies[3])
	require.Len(t, fields, len(found))
	for i, field := range fields {
		var err error
		found[i], err = strconv.ParseUint(field, 16, 64)
		require.NoError(t, err)
	}
	return addresses{found[0], found[1], found[2], found[3]}
}

// throughCalls are the steps from leaf up to the kernel, which take in every kind of rule.
func throughCalls() []gdbtest.Step {
	value, up := gdbtest.Print, gdbtest.Do("up")
	frame := func(n int, name string, line int) string {
		return fmt.Sprintf(`#%d +(0x\w+ in )?%s\b.* at kinds.cu:%d\n?`, n, name, line)
	}
	backtrace := gdbtest.Match("backtrace", "^"+frame(0, "leaf", leafReturnLine)+frame(1, "middle", middleCallLine)+
		frame(2, "middle", middleCallLine)+frame(3, "saxpy", callLine)+"$")
	return []gdbtest.Step{
		backtrace,
		up, value("n", "66156"), value("slots", "{66166, 66176}"), value("spilled", "66176"),
		up, value("n", "66056"), value("slots", "{66066, 66076}"), value("spilled", "66076"),
		up, value("i", "5"), value("per_lane_ranged", "66056"), value("per_lane_spill", "307"),
		value("in_frame", "{305, 306, 307, 308}"), value("piece_missing.b", optimisedOut),
		// ptxas never moves a return address to another register, so the test does, for one instruction.
		gdbtest.Do("frame 0"), gdbtest.Do("set var $R14 = $R20, $R15 = $R21, $R20 = 0, $R21 = 0"), gdbtest.Do("stepi"),
		backtrace, gdbtest.Do("set var $R20 = $R14, $R21 = $R15"),
	}
}

func TestEveryKindOnGPU(t *testing.T) {
	g, value := findGPU(t), gdbtest.Print
	for _, b := range builds {
		known := b.findAddresses(t, g)
		for _, version := range []int{4, 5} {
			t.Run(fmt.Sprintf("%s/dwarf%d", b.name, version), func(t *testing.T) {
				cubin, all := b.describe(t, version, known)
				var atCall, afterCall []gdbtest.Step
				for _, c := range all {
					for _, name := range []string{c.name, c.name + "_ranged"} {
						if c.warning == "" {
							atCall = append(atCall, value(fmt.Sprintf(c.print, name), c.want))
						} else { // it must not show a wrong value
							atCall = append(atCall, gdbtest.Match("print "+name, "<optimized out>|Cannot access memory|failed to read"))
						}
					}
					afterCall = append(afterCall, value(c.name+"_ranged", optimisedOut))
				}
				inLeaf := []gdbtest.Step{value("slots", "{66157, 66158, 66159, 66160}"), value("last", "{66159, 66160}")}
				if version == 4 {
					inLeaf = append(inLeaf, throughCalls()...)
				}
				g.debug(t, testtool.WriteTemp(t, "kinds.cubin", cubin), "kinds.cu",
					at(callLine, 5, atCall...), at(leafReturnLine, 5, inLeaf...), at(afterCallLine, 5, afterCall...))
			})
		}
	}
}

var update = flag.Bool("update", false, "rewrite testdata/kinds-*.txt; do so only if TestEveryKindOnGPU passes")

// The files hold the locations, address classes and call frames that cuda-gdb read.
func TestEveryKindIsAsCUDAGDBReadIt(t *testing.T) {
	for _, b := range builds {
		cubin, _ := b.describe(t, 4, recordedAddresses)
		path, got := "testdata/kinds-"+b.name+".txt", listing(t, testtool.WriteTemp(t, "kinds.cubin", cubin))
		if *update {
			require.NoError(t, os.WriteFile(path, []byte(got), 0o644))
		}
		want, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, strings.Fields(string(want)), strings.Fields(got))
	}
}

// listing has a line for each variable, with its first location, and for each entry of .debug_frame.
func listing(t *testing.T, cubin string) string {
	data, err := dwarf.New(section(t, cubin, ".debug_abbrev"), nil, nil, section(t, cubin, ".debug_info"), nil, nil, nil, section(t, cubin, ".debug_str"))
	require.NoError(t, err)
	lists := section(t, cubin, ".debug_loc")
	var out strings.Builder
	for entries := data.Reader(); ; {
		e, err := entries.Next()
		require.NoError(t, err)
		if e == nil {
			break
		}
		if e.Tag != dwarf.TagVariable && e.Tag != dwarf.TagFormalParameter && e.Tag != dwarf.TagSubprogram {
			continue
		}
		fmt.Fprint(&out, e.Val(dwarf.AttrName))
		for _, field := range e.Field {
			switch field.Attr {
			case dwarf.AttrLocation, dwarf.AttrConstValue, dwarf.AttrAddrClass, dwarf.AttrFrameBase:
				if field.Class == dwarf.ClassLocListPtr {
					first := lists[field.Val.(int64)+16:] // past its two addresses
					field.Val = first[2:][:binary.LittleEndian.Uint16(first)]
				}
				fmt.Fprintf(&out, " %v=%x", field.Attr, field.Val)
			}
		}
		out.WriteString("\n")
	}
	for frames := section(t, cubin, ".debug_frame"); len(frames) > 0; {
		size := 4 + binary.LittleEndian.Uint32(frames)
		fmt.Fprintf(&out, "%x\n", frames[:size])
		frames = frames[size:]
	}
	return out.String()
}
