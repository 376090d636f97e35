package text

import (
	"bytes"
	"cmp"
	"debug/dwarf"
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/leb"
)

// In assembly, and in some compilers' PTX, only the debugging entries say which code
// was inlined. This file assembles the text's own debug sections and reads those calls.

// oldSection is a debug section of the text, as bytes.
type oldSection struct {
	data   []byte
	fields []oldField
}

// oldField is a number that depends on labels, and so is filled in at the end.
type oldField struct {
	at, size   int
	expression string
}

// The sizes that stand for the LEB128 numbers in [oldSection.addNumber]. One that depends on
// labels is padded to paddedLEB bytes, so that no label moves when it is filled in.
const (
	unsignedLEB = -1
	signedLEB   = -2
	paddedLEB   = 10
)

var neededSections = setOf(".debug_info .debug_abbrev .debug_str .debug_line_str .debug_str_offsets .debug_addr .debug_ranges .debug_rnglists")

// section returns nil for a section that is not needed.
func (o *Old) section(name string) *oldSection {
	if o.sections[name] == nil && neededSections[name] {
		o.sections[name] = new(oldSection)
	}
	return o.sections[name]
}

// addNumber appends the value of an expression.
func (s *oldSection) addNumber(expression string, size int) {
	value, isConstant := evaluate(expression, nil)
	switch {
	case isConstant && size == unsignedLEB:
		s.data = leb.AppendUnsigned(s.data, value)
	case isConstant && size == signedLEB:
		s.data = leb.AppendSigned(s.data, int64(value))
	case isConstant:
		s.data = binary.LittleEndian.AppendUint64(s.data, value)[:len(s.data)+size]
	default:
		if size < 0 {
			size = paddedLEB
		}
		s.fields = append(s.fields, oldField{len(s.data), size, expression})
		s.data = append(s.data, make([]byte, size)...)
	}
}

// evaluate works out a sum of numbers and labels. A name that is no label counts
// as 0, which is right for that of a section.
func evaluate(expression string, labels map[string]uint64) (sum uint64, isConstant bool) {
	isConstant = true
	// Each sign is 1 or -1. There is one for each open bracket.
	sign, signs := uint64(1), []uint64{1}
	for rest := expression; rest != ""; {
		length := gasSymbolLength([]byte(rest[:min(len(rest), 1024)]))
		term := rest[:max(length, 1)]
		rest = rest[len(term):]
		switch {
		case term == "-":
			sign = -sign
		case term == "(":
			signs = append(signs, sign)
		case term == ")" && len(signs) > 1:
			signs = signs[:len(signs)-1]
			sign = signs[len(signs)-1]
		case length > 0:
			value, err := strconv.ParseUint(term, 0, 64)
			if err != nil {
				value, isConstant = labels[term], false
			}
			sum += sign * value
			sign = signs[len(signs)-1]
		}
	}
	return sum, isConstant
}

// contents returns a section's bytes, with its fields filled in.
func (o *Old) contents(name string) []byte {
	s := o.sections[name]
	if s == nil {
		return nil
	}
	for _, field := range s.fields {
		value, _ := evaluate(field.expression, o.labels)
		for i := range field.size {
			switch {
			case field.size != paddedLEB:
				s.data[field.at+i] = byte(value >> (8 * i))
			case i < paddedLEB-1:
				s.data[field.at+i] = byte(value>>(7*i)) | 0x80
			}
		}
	}
	s.fields = nil
	return s.data
}

// readEntries completes the old rows of the functions, once the whole text is scanned.
func (o *Old) readEntries(functions []*Function) {
	names := o.contents(".debug_str")
	for _, call := range o.calls { // those of PTX's inlined_at
		if at, _ := evaluate(call.nameLabel, o.labels); at < uint64(len(names)) {
			name, _, _ := bytes.Cut(names[at:], []byte{0})
			call.Callee.LinkageName = string(name)
		}
	}
	if len(o.contents(".debug_info")) == 0 {
		return
	}
	r := entryReader{Old: o, functions: map[uint64]*Function{}, declared: map[dwarf.Offset]OldFunction{}}
	for _, f := range functions {
		// Directives that give the calls themselves say more than the entries.
		if slices.ContainsFunc(f.OldRows, func(row OldRow) bool { return row.Call != nil }) {
			continue
		}
		for i := range f.OldRows {
			r.rows = append(r.rows, &f.OldRows[i])
		}
		if len(f.OldRows) > 0 {
			r.functions[f.OldRows[0].address] = f
		}
	}
	slices.SortFunc(r.rows, func(a, b *OldRow) int { return cmp.Compare(a.address, b.address) })
	o.Err = r.read()
}

// entryReader gives each instruction the inlined call whose entry covers it.
type entryReader struct {
	*Old
	data      *dwarf.Data
	rows      []*OldRow            // by address
	functions map[uint64]*Function // by the address of their first instruction
	declared  map[dwarf.Offset]OldFunction
}

func (r *entryReader) read() (err error) {
	r.data, err = dwarf.New(r.contents(".debug_abbrev"), nil, nil, r.contents(".debug_info"), nil, nil, r.contents(".debug_ranges"), r.contents(".debug_str"))
	if err != nil {
		return err
	}
	for name := range r.sections {
		if err := r.data.AddSection(name, r.contents(name)); err != nil {
			return err
		}
	}
	around := []*OldCall{nil} // the innermost call, for each entry whose children are being read
	for entries := r.data.Reader(); ; {
		entry, err := entries.Next()
		if entry == nil || err != nil {
			return err
		}
		if entry.Tag == 0 {
			around = around[:max(len(around)-1, 1)]
			continue
		}
		call, err := r.visit(entry, around[len(around)-1])
		if err != nil {
			return err
		}
		if entry.Children {
			around = append(around, call)
		}
	}
}

// visit returns the call that an entry's children lie in.
func (r *entryReader) visit(entry *dwarf.Entry, around *OldCall) (*OldCall, error) {
	switch entry.Tag {
	case dwarf.TagCompileUnit:
		r.Directory = cmp.Or(r.Directory, stringOf(entry, dwarf.AttrCompDir))
	case dwarf.TagVariable, dwarf.TagFormalParameter:
		r.HasVariables = r.HasVariables || entry.AttrField(dwarf.AttrLocation) != nil
	case dwarf.TagSubprogram:
		ranges, err := r.data.Ranges(entry)
		for _, code := range ranges {
			if f := r.functions[code[0]]; f != nil {
				f.OldSource = r.functionOf(entry, 0)
			}
		}
		return nil, err
	case dwarf.TagInlinedSubroutine:
		call := r.intern(OldCall{
			Callee: r.functionOf(entry, 0), Parent: around,
			At: positionOf(entry, dwarf.AttrCallFile, dwarf.AttrCallLine, dwarf.AttrCallColumn),
		})
		ranges, err := r.data.Ranges(entry)
		for _, code := range ranges {
			i, _ := slices.BinarySearchFunc(r.rows, code[0], func(row *OldRow, address uint64) int { return cmp.Compare(row.address, address) })
			for ; i < len(r.rows) && r.rows[i].address < code[1]; i++ {
				r.rows[i].Call = call
			}
		}
		return call, err
	}
	return around, nil
}

// functionOf gathers a function's names and position from an entry and from those that it completes.
func (r *entryReader) functionOf(entry *dwarf.Entry, depth int) OldFunction {
	const maxDepth = 4 // a call leads to its origin, and that to a declaration
	var f OldFunction
	other, hasOther := entry.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset)
	if !hasOther {
		other, hasOther = entry.Val(dwarf.AttrSpecification).(dwarf.Offset)
	}
	if known, isKnown := r.declared[other]; hasOther && isKnown {
		f = known
	} else if hasOther && depth < maxDepth {
		entries := r.data.Reader()
		entries.Seek(other)
		if next, _ := entries.Next(); next != nil {
			f = r.functionOf(next, depth+1)
		}
		r.declared[other] = f
	}
	f.Name = cmp.Or(stringOf(entry, dwarf.AttrName), f.Name)
	f.LinkageName = cmp.Or(stringOf(entry, dwarf.AttrLinkageName), stringOf(entry, dw.AttrMIPSLinkageName), f.LinkageName)
	if at := positionOf(entry, dwarf.AttrDeclFile, dwarf.AttrDeclLine, dwarf.AttrDeclColumn); at.Line != 0 {
		if entry.AttrField(dwarf.AttrDeclFile) == nil {
			at.File = f.Declared.File
		}
		f.Declared = at
	}
	return f
}

func stringOf(entry *dwarf.Entry, name dwarf.Attr) string {
	s, _ := entry.Val(name).(string)
	return s
}

func positionOf(entry *dwarf.Entry, file, line, column dwarf.Attr) OldPosition {
	number := func(name dwarf.Attr) uint64 {
		n, _ := entry.Val(name).(int64)
		return uint64(n)
	}
	return OldPosition{number(file), uint32(number(line)), uint32(number(column))}
}
