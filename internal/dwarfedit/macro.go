package dwarfedit

import (
	"debug/dwarf"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
)

// The operands of macro opcodes. Any other is an offset into the section that it names.
const (
	macroNumber     = "number"
	macroString     = "string"
	macroIndex      = "index" // into .debug_str_offsets
	macroSupplement = "offset into a supplementary file"
)

// macroOperands gives the operands of each opcode. The first four are those of .debug_macinfo too.
var macroOperands = map[byte][]string{
	1: {macroNumber, macroString}, 2: {macroNumber, macroString}, // define, undef
	3: {macroNumber, macroNumber}, 4: {}, // start_file, end_file
	5: {macroNumber, Str}, 6: {macroNumber, Str}, 7: {Macro}, // define_strp, undef_strp, import
	8: {macroNumber, macroSupplement}, 9: {macroNumber, macroSupplement}, 10: {macroSupplement}, // their supplementary twins
	11: {macroNumber, macroIndex}, 12: {macroNumber, macroIndex}, // define_strx, undef_strx
}

// readMacros visits the operands of the table at c, in .debug_macro or .debug_macinfo.
func readMacros(section string, c *cursor.Cursor, visit func(kind string, at dwarfread.Span)) error {
	const is64Bit, hasLineTable, hasOwnOpcodes = 1, 2, 4
	start, flags := c.Pos(), byte(0)
	if section == Macro {
		c.U16() // the version
		flags = c.U8()
	}
	var operands []string
	if flags&hasLineTable != 0 {
		operands = []string{Line}
	}
	for isKnown := flags&hasOwnOpcodes == 0; isKnown && !c.Failed(); {
		for _, kind := range operands {
			at := c.Pos()
			switch kind {
			case macroNumber, macroIndex:
				c.SkipLEB()
			case macroString:
				c.CString()
			default:
				c.Uint(4 << (flags & is64Bit))
			}
			if !c.Failed() {
				visit(kind, dwarfread.Span{Offset: at, Size: c.Pos() - at})
			}
		}
		opcode := c.U8()
		if opcode == 0 && !c.Failed() {
			return nil
		}
		operands, isKnown = macroOperands[opcode]
	}
	return defect.At(defect.List, section, start, "the table is cut short, or has a vendor's own opcodes")
}

func (s Sections) macroOffsets() (fields []Field, err error) {
	for c := cursor.New(s[Macro]); c.Left() > 0 && err == nil; {
		err = readMacros(Macro, &c, func(kind string, at dwarfread.Span) {
			if kind == Line || kind == Str || kind == Macro {
				fields = append(fields, fieldAt(at, kind))
			}
		})
	}
	return fields, err
}

// mapMacros maps the paths in the strings that a section of macros holds in place.
// It leaves a section that it cannot read as it is.
func (s *source) mapMacros(section string) {
	data, starts := s.Sections[section], map[uint64]uint64{}
	var mapped []byte
	copied := 0
	for c := cursor.New(data); c.Left() > 0; {
		starts[uint64(c.Pos())] = uint64(len(mapped) + c.Pos() - copied)
		err := readMacros(section, &c, func(kind string, at dwarfread.Span) {
			if kind == macroString {
				mapped = append(append(mapped, data[copied:at.Offset]...), s.Paths.inText(data[at.Offset:][:at.Size])...)
				copied = at.Offset + at.Size
			}
		})
		if err != nil {
			return
		}
	}
	if copied > 0 {
		s.Sections[section], s.macroTables[section] = append(mapped, data[copied:]...), starts
	}
}

// useMacroStrings records the elements of .debug_str_offsets that the unit's macros use.
func (w *unitWriter) useMacroStrings() {
	first := find(w.Unit, w.RootEntry, dwarf.AttrMacros)
	if first == nil || !w.isRecording || !w.RootEntry.Has(dwarf.AttrStrOffsetsBase) {
		return
	}
	data, seen := w.Input.Sections[Macro], map[uint64]bool{}
	for todo := []uint64{first.Number}; len(todo) > 0 && w.err == nil; todo = todo[1:] {
		offset, found := w.macroTable(Macro, todo[0])
		if !found || seen[offset] {
			continue
		}
		seen[offset] = true
		c := cursor.At(data, offset)
		w.fail(readMacros(Macro, &c, func(kind string, at dwarfread.Span) {
			operand := cursor.At(data, uint64(at.Offset))
			switch kind {
			case macroIndex:
				w.stringSlots[w.StringField(operand.ULEB()).Offset] = true
			case Macro:
				todo = append(todo, operand.Uint(at.Size))
			}
		}))
		w.fail(w.budget.Spend(c.Pos() - int(offset)))
	}
}

// macroTable returns the new offset of a table of macros.
func (s *source) macroTable(section string, old uint64) (offset uint64, ok bool) {
	if s.macroTables[section] == nil {
		return old, true
	}
	offset, ok = s.macroTables[section][old]
	return offset, ok
}
