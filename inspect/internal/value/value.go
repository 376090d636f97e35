// Package value decodes the types of variables, and reads values through them.
package value

import (
	"errors"
	"fmt"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/eval"
)

// Limits on what is read of one variable in one lane. The rest counts as Omitted.
const (
	maxElements = 1024 // of one array
	MaxParts    = 4096
)

// Steps is what a value takes from the budget, for the memory that it needs. An operator takes 1.
const Steps = 32

// The reasons why a [Value] is missing.
var (
	// ErrOptimisedOut means that the compiler kept the value nowhere at this place.
	ErrOptimisedOut = eval.ErrOptimisedOut
	// ErrUnavailable is wrapped by every other reason, such as a register that is not known.
	ErrUnavailable = errors.New("unavailable")
)

// Kind is the sort of a [Value].
type Kind uint8

// The kinds of value.
const (
	KindMissing Kind = iota
	KindSigned
	KindUnsigned
	KindFloat
	KindBool
	KindEnum
	KindPointer // or a reference
	KindOpaque  // bytes whose format is not known
	KindArray   // or a vector
	KindStruct  // or a class, a union, a tagged union or a complex number
)

// Value is a variable's value in one lane, or a part of one.
type Value struct {
	Kind Kind
	Name string // of a member; a base class goes by its name in angle brackets
	Err  error  // why it is missing

	// Bytes holds a scalar as the program stores it: little-endian, and a bit
	// field moved down to bit 0.
	Bytes []byte
	// Text spells a scalar: a number in decimal, a pointer in hexadecimal, an
	// enumerator by its name.
	Text string

	// Parts holds an array's elements or a struct's members, any of which may be
	// missing. Omitted counts the further ones that a limit kept out.
	Parts   []Value
	Omitted uint64
}

// String spells the value as C would, with "<optimised out>" or
// "<unavailable>" for what is missing.
func (v Value) String() string {
	var text strings.Builder
	v.write(&text)
	return text.String()
}

func (v Value) write(text *strings.Builder) {
	switch {
	case errors.Is(v.Err, ErrOptimisedOut):
		text.WriteString("<optimised out>")
	case v.Kind == KindMissing:
		text.WriteString("<unavailable>")
	case v.Kind != KindArray && v.Kind != KindStruct:
		text.WriteString(v.Text)
	default:
		text.WriteByte('{')
		separator := ""
		for _, part := range v.Parts {
			text.WriteString(separator)
			if part.Name != "" {
				text.WriteString(part.Name + " = ")
			}
			part.write(text)
			separator = ", "
		}
		if v.Omitted > 0 {
			fmt.Fprintf(text, "%s<%d more>", separator, v.Omitted)
		}
		text.WriteByte('}')
	}
}

// Missing returns the value of something that cannot be read for a reason.
func Missing(reason error) Value {
	if errors.Is(reason, ErrOptimisedOut) {
		return Value{Err: ErrOptimisedOut}
	}
	return Value{Err: fmt.Errorf("%w: %w", ErrUnavailable, reason)}
}
