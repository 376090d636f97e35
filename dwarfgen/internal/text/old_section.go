package text

import (
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/leb"
)

// This file assembles the text's own debug sections, so that their entries can be read.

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

// splitSuffix ends the names of the sections that -gsplit-dwarf sets aside.
const splitSuffix = ".dwo"

var neededSections = setOf(".debug_info .debug_abbrev .debug_str .debug_line .debug_line_str .debug_str_offsets .debug_addr .debug_ranges .debug_rnglists")

// section returns nil for a section that is not needed.
func (o *Old) section(name string) *oldSection {
	if o.sections[name] == nil && neededSections[strings.TrimSuffix(name, splitSuffix)] {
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
