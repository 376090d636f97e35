package text

import (
	"strconv"

	"github.com/dwarfgen/dwarfgen/linetable"
)

// Old is the debug information that a text came with.
type Old struct {
	// Files has the text's .file directives, by number. A name is absolute, or relative to Directory.
	Files     map[uint64]linetable.File
	Directory string
	Producer  string
	Language  uint16 // a DW_LANG code, or 0
	// HasVariables says that the text's entries describe variables.
	HasVariables bool
	// HasLineTable says that the text spells out a line table as data, which is not read.
	HasLineTable bool
	// Err, unless nil, says why the text's entries could not be read.
	Err error

	sections map[string]*oldSection
	labels   map[string]uint64 // each has an offset in its section, or an address of code
	calls    map[OldCall]*OldCall
	owners   map[OldOwner]*OldOwner
}

// OldPosition is a position in the source, by the text's own file numbers.
type OldPosition struct {
	File         uint64
	Line, Column uint32
}

// OldRow is what the text says of an instruction. The zero OldRow is nothing.
type OldRow struct {
	OldPosition
	IsSet bool
	Call  *OldCall // the innermost inlined call that it lies in, or nil
	// address rises by one from instruction to instruction. It gives the labels in
	// the code a value, by which the text's entries can be read with no assembler.
	address uint64
}

// OldFunction is a function of the source.
type OldFunction struct {
	Name, LinkageName string      // one may be empty
	Declared          OldPosition // Line is 0 if it is not known
	Owner             *OldOwner   // nil at the top level
	IsLocal           bool
}

// OldOwner is a namespace or a type that holds functions. Equal ones are one value.
type OldOwner struct {
	Name   string
	IsType bool
	Parent *OldOwner
}

// OldCall is an inlined call. Equal calls are one value.
type OldCall struct {
	Callee        OldFunction
	At            OldPosition
	Parent        *OldCall // the call that it lies in, or nil
	Discriminator int64

	nameLabel string // in PTX, the label of the callee's name until that has been read
}

func newOld() *Old {
	return &Old{
		Files: map[uint64]linetable.File{}, sections: map[string]*oldSection{}, labels: map[string]uint64{},
		calls: map[OldCall]*OldCall{}, owners: map[OldOwner]*OldOwner{},
	}
}

// intern returns the one pointer to a value.
func intern[T comparable](known map[T]*T, value T) *T {
	if known[value] == nil {
		known[value] = &value
	}
	return known[value]
}

// unescape undoes the escapes of a string in assembly, given without its quotes.
func unescape(quoted []byte) []byte {
	var plain []byte
	for len(quoted) > 0 {
		c := quoted[0]
		quoted = quoted[1:]
		if c == '\\' && len(quoted) > 0 {
			c, quoted = unescapeOne(quoted)
		}
		plain = append(plain, c)
	}
	return plain
}

// unescapeOne reads what follows a backslash.
func unescapeOne(b []byte) (c byte, rest []byte) {
	digits, base, most := b, 8, 3
	if b[0] == 'x' {
		digits, base, most = b[1:], 16, 2
	}
	for n := min(most, len(digits)); n > 0; n-- {
		if value, err := strconv.ParseUint(string(digits[:n]), base, 16); err == nil {
			return byte(value), digits[n:]
		}
	}
	if control, isControl := map[byte]byte{'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}[b[0]]; isControl {
		return control, b[1:]
	}
	return b[0], b[1:]
}
