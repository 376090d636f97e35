package dwarfedit_test

import (
	"bytes"
	"cmp"
	"debug/dwarf"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/callframe"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/dwarfedit"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// The planted function has the instructions a to h, of one byte each.
const oldStart, newStart, letters = 0x1000, 0x5000, "abcdefgh"

func addressOf(letter byte) []byte {
	return binary.LittleEndian.AppendUint64(nil, oldStart+uint64(letter-'a'))
}

// planted returns a unit for a function whose prologue ends at c. It has
//
//	inRegister  in a register over d to f
//	constant    a constant over d to f
//	inFrame     in the frame throughout
//	fromZero    in a register from address 0 through b, as ptxas writes
//	inlined     a call over d to f, with its entry at e
//	call        a call site for e, with a parameter
func planted() dwarfedit.Sections {
	form := func(name dwarf.Attr, f dw.Form) []byte { return []byte{byte(name), byte(f)} }
	name, code := form(dwarf.AttrName, dw.FormString), slices.Concat(form(dwarf.AttrLowpc, dw.FormAddr), form(dwarf.AttrHighpc, dw.FormAddr))
	var abbreviations []byte
	for i, a := range [][][]byte{
		{{byte(dwarf.TagCompileUnit), 1}, form(dwarf.AttrStmtList, dw.FormSecOffset)},
		{{byte(dwarf.TagSubprogram), 1}, name, code},
		{{byte(dwarf.TagVariable), 0}, name, form(dwarf.AttrLocation, dw.FormSecOffset)},
		{{byte(dwarf.TagVariable), 0}, name, form(dwarf.AttrLocation, dw.FormExprloc)},
		{{byte(dwarf.TagInlinedSubroutine), 0}, name, code, form(dwarf.AttrEntrypc, dw.FormAddr)},
		{{byte(dwarf.TagCallSite), 1}, name, form(dwarf.AttrCallReturnPC, dw.FormAddr), form(dwarf.AttrSibling, dw.FormRef2)},
		{{byte(dwarf.TagCallSiteParameter), 0}, name},
	} {
		abbreviations = slices.Concat(abbreviations, []byte{byte(i + 1)}, slices.Concat(a...), []byte{0, 0})
	}
	var lists []byte
	variable := func(name string, low, high []byte, expression ...byte) []byte {
		entry := binary.LittleEndian.AppendUint32([]byte("\x03"+name+"\x00"), uint32(len(lists)))
		lists = slices.Concat(lists, low, high, []byte{byte(len(expression)), 0}, expression, make([]byte, 16))
		return entry
	}
	info := record([]byte{4, 0, 0, 0, 0, 0, 8, 1, 0, 0, 0, 0}, []byte("\x02function\x00"), addressOf('a'), addressOf('i'),
		variable("inRegister", addressOf('d'), addressOf('g'), dw.OpReg0), variable("constant", addressOf('d'), addressOf('g'), dw.OpLit0, dw.OpStackValue),
		[]byte("\x04inFrame\x00\x02\x91\x08"), variable("fromZero", make([]byte, 8), addressOf('c'), dw.OpReg0),
		[]byte("\x06call\x00"), addressOf('f'), []byte("\x00\x00\x07parameter\x00\x00"),
		[]byte("\x05inlined\x00"), addressOf('d'), addressOf('g'), addressOf('e'), []byte{0, 0})
	header := record([]byte{1, 1, 1, 0xfb, 14, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1}, []byte("\x00a.c\x00\x00\x00\x00\x00"))
	program := slices.Concat([]byte{0, 9, dw.LNESetAddress}, addressOf('a'),
		[]byte{dw.LNSCopy, dw.LNSAdvancePC, 2, dw.LNSSetPrologueEnd, dw.LNSCopy, dw.LNSAdvancePC, 6, 0, 1, dw.LNEEndSequence})
	return dwarfedit.Sections{dwarfedit.Abbrev: append(abbreviations, 0), dwarfedit.Info: info, dwarfedit.Loc: lists, dwarfedit.Line: record([]byte{4, 0}, header, program)}
}

// rewrittenAs moves the planted function's instructions into an order, in which "+" is an inserted one.
// For each entry it returns that order with "." for each instruction that the entry does not cover.
func rewrittenAs(t *testing.T, order string, sameOrder bool) (map[string]string, dwarfedit.Loss) {
	out := through(t, dwarfedit.Input{Sections: planted()}, order, sameOrder)
	data := func(name string) []byte { return cmp.Or(out.Sections[name], new(dwarfedit.Piece)).Data }
	d, err := dwarf.New(data(dwarfedit.Abbrev), nil, nil, data(dwarfedit.Info), nil, nil, data(dwarfedit.Ranges), nil)
	require.NoError(t, err)

	covered := map[string]string{}
	cover := func(name string, low, high uint64) {
		text := []byte(cmp.Or(covered[name], strings.Repeat(".", len(order))))
		copy(text[low-newStart:], order[low-newStart:high-newStart])
		covered[name] = string(text)
	}
	var call uint64
	all := treeFrom(t, d)
	for _, n := range all.nodes[1:] {
		name := fmt.Sprint(n.Val(dwarf.AttrName))
		for _, r := range n.code {
			cover(name, r[0], r[1])
		}
		if entry, ok := n.Val(dwarf.AttrEntrypc).(uint64); ok {
			cover("entry", entry, entry+1)
		}
		switch n.Tag {
		case dwarf.TagCallSite:
			call = n.Val(dwarf.AttrCallReturnPC).(uint64)
			require.Same(t, n.parent, all.byOffset[n.Val(dwarf.AttrSibling).(dwarf.Offset)].parent)
			fallthrough
		case dwarf.TagCallSiteParameter:
			cover(name, call-1, call)
		}
		switch location := n.Val(dwarf.AttrLocation).(type) {
		case []byte:
			covered[name] = order
		case int64:
			c := cursor.At(data(dwarfedit.Loc), uint64(location))
			for low, high := c.U64(), c.U64(); high != 0; low, high = c.U64(), c.U64() {
				cover(name, low, high)
				c.Bytes(c.Uint(2))
			}
		}
	}
	return covered, out.Loss
}

func TestPlantedRewrites(t *testing.T) {
	names := []string{"inRegister", "constant", "inFrame", "fromZero", "inlined", "entry", "call", "parameter"}
	for _, c := range []struct {
		order     string
		sameOrder bool
		want      string // for each of names; "-" is nothing, and "*" is all
		lost      uint64
	}{
		{"+abc+def+gh", false, "....+def... ....+def... * +ab........ .....def+.. ......e.... ......e.... ......e....", 0},
		{"+defabcgh", false, "- - +.....cgh +........ .def..... ..e...... ..e...... -", 13},
		{"abdcefgh", false, "....ef.. ....ef.. * ab...... ..d.ef.. ....e... ....e... ....e...", 2},
		{"abcdegfh", false, "...de... ...de... * ab...... ...de.f. ....e... ....e... ....e...", 2},
		{"abcdfegh", false, "...df... ...df... * ab...... ...dfe.. .....e.. .....e.. -", 2},
		{"acbdefgh", false, "...def.. ...def.. a..defgh a....... ...def.. ....e... ....e... ....e...", 3},
		{"ab+defgh", false, "- ...def.. * ab...... ...def.. ....e... ....e... ....e...", 3},
		{"abcdfgh", false, "...df.. ...df.. * ab..... ...df.. ....f.. - -", 0},
		{"abcgh", false, "- - * ab... - - - -", 0},
		{"abcdaefgh", false, "...d..... ...d..... * ab....... ...d.ef.. .....e... .....e... -", 5},
		{"abcdecdefgh", false, "...de.def.. ...de.def.. * ab......... ...de.def.. ....e...... ....e..e... ....e......", 0},
		{"abcd+fgh+e+", true, "...d+f..+e+ ...d+f..+e+ * ab......... ...d+f...e+ .........e. .........e. .........e.", 0},
		{"ab+defgh+c", true, "...def.... ...def.... * ab........ ...def.... ....e..... ....e..... ....e.....", 0},
		{"abc+gh+def", true, "......+def ......+def * ab........ .......def ........e. ........e. ........e.", 0},
	} {
		got, loss := rewrittenAs(t, c.order, c.sameOrder)
		var texts []string
		for _, name := range names {
			texts = append(texts, cmp.Or(strings.Replace(got[name], c.order, "*", 1), "-"))
		}
		assert.Equal(t, c.want, strings.Join(texts, " "), c.order)
		assert.Equal(t, c.order, got["function"])
		assert.Equal(t, c.lost, loss.LostLocationBytes, c.order)
	}
}

// through moves some sections through an order of the planted function's instructions.
func through(t *testing.T, in dwarfedit.Input, order string, sameOrder bool) *dwarfedit.Output {
	var moves []dwarfedit.Offsets
	for to, letter := range order {
		if from := strings.IndexRune(letters, letter); from >= 0 {
			moves = append(moves, dwarfedit.Offsets{From: uint64(from), To: uint64(to), Size: 1})
		}
	}
	region := dwarfedit.Rewritten(ranges.Range{Low: oldStart, High: oldStart + 8}, ranges.Range{Low: newStart, High: newStart + uint64(len(order))}, moves, sameOrder)
	in.Spec, in.AddressSize = cmp.Or(in.Spec, new(arch.Spec)), 8
	out, err := dwarfedit.Rewrite(in, dwarfedit.NewMap([]*dwarfedit.Region{region}))
	require.NoError(t, err)
	require.Empty(t, out.Dropped)
	return out
}

func TestPlantedCallFrames(t *testing.T) {
	// The frame grows at b. Register 3 is saved from e on, and restored at g.
	cie := record([]byte{0xff, 0xff, 0xff, 0xff, 3, 0, 1, 0x78, 16, dw.CFADefCFA, 7, 8, dw.CFASameValue, 3})
	fde := record([]byte{0, 0, 0, 0}, addressOf('a'), []byte{8, 0, 0, 0, 0, 0, 0, 0}, []byte{
		dw.CFAAdvanceLoc | 1, dw.CFADefCFAOffset, 16, dw.CFAAdvanceLoc | 3, dw.CFARememberState, dw.CFAOffset | 3, 2, dw.CFAAdvanceLoc | 2, dw.CFARestoreState,
	})
	// For each instruction: the frame's size in words, and whether the register is the same, saved or undefined.
	for order, want := range map[string]string{
		"+a+bcd+efgh": "1= 1= 2= 2= 2= 2= 2s 2s 2s 2= 2=",
		"abcedfgh":    "1= 2= 2= 2? 2? 2s 2= 2=",
		"bacdefgh":    "- - 2= 2= 2s 2s 2= 2=",
		"abcefgh":     "1= 2= 2= 2? 2? 2= 2=",
	} {
		out := through(t, dwarfedit.Input{Sections: dwarfedit.Sections{dwarfedit.Frame: slices.Concat(cie, fde)}}, order, false)
		table := callframe.Read(out.Sections[dwarfedit.Frame].Data, 8)
		var got []string
		for i := range order {
			text := "-"
			if row, err := table.RowAt(newStart + uint64(i)); err == nil {
				text = fmt.Sprint(row.CFA.Offset/8, map[callframe.RuleKind]string{callframe.SameValue: "=", callframe.Offset: "s", callframe.Undefined: "?"}[row.Registers[3].Kind])
			}
			got = append(got, text)
		}
		assert.Equal(t, want, strings.Join(got, " "), order)
		assert.EqualValues(t, strings.Count(want, "?")+strings.Count(want, "-"), out.LostFrameBytes, order)
	}
}

func TestTheFirstRangeOfAFunctionHoldsItsEntry(t *testing.T) {
	in := planted()
	function := bytes.Index(in[dwarfedit.Info], slices.Concat(addressOf('a'), addressOf('i')))
	copy(in[dwarfedit.Info][function:], slices.Concat(addressOf('c'), addressOf('g'))) // now it is a subroutine
	out := through(t, dwarfedit.Input{Sections: in}, "abefghcd", true)
	d, err := dwarf.New(out.Sections[dwarfedit.Abbrev].Data, nil, nil, out.Sections[dwarfedit.Info].Data, nil, nil, out.Sections[dwarfedit.Ranges].Data, nil)
	require.NoError(t, err)
	assert.Equal(t, [][2]uint64{{newStart + 6, newStart + 8}, {newStart + 2, newStart + 4}}, treeFrom(t, d).nodes[1].code)
}

func TestAnExpressionKeepsItsBranchesAndItsEntries(t *testing.T) {
	// The branch passes over a conversion, whose operand grows. The type follows the variable.
	const typeAt = 12 + 1 + 1 + 9
	in := dwarfedit.Sections{
		dwarfedit.Abbrev: {
			1, byte(dwarf.TagCompileUnit), 1, 0, 0, 2, byte(dwarf.TagVariable), 0, byte(dwarf.AttrLocation), byte(dw.FormExprloc), 0, 0,
			3, byte(dwarf.TagBaseType), 0, 0, 0, 0,
		},
		dwarfedit.Info: record([]byte{5, 0, dw.UTCompile, 8, 0, 0, 0, 0, 1, 2, 8, dw.OpLit0, dw.OpDup, dw.OpBra, 2, 0, dw.OpConvert, typeAt, dw.OpStackValue, 3, 0}),
	}
	out, err := dwarfedit.Rewrite(dwarfedit.Input{Sections: in, Spec: new(arch.Spec), AddressSize: 8}, dwarfedit.NewMap(nil))
	require.NoError(t, err)
	d, err := dwarf.New(out.Sections[dwarfedit.Abbrev].Data, nil, nil, out.Sections[dwarfedit.Info].Data, nil, nil, nil, nil)
	require.NoError(t, err)
	nodes := treeFrom(t, d).nodes
	assert.Equal(t, []byte{dw.OpLit0, dw.OpDup, dw.OpBra, 5, 0, dw.OpConvert, 0x80 | byte(nodes[2].Offset), 0x80, 0x80, 0, dw.OpStackValue}, nodes[1].Val(dwarf.AttrLocation))
}
