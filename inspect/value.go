package inspect

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/eval"
	"github.com/dwarfgen/dwarfgen/internal/expr"
)

// Limits on what is read of one variable in one lane. The rest counts as Omitted.
const (
	maxElements   = 1024 // of one array
	maxValueParts = 4096
)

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
			if text.WriteString(separator); part.Name != "" {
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

func missing(reason error) Value {
	if errors.Is(reason, ErrOptimisedOut) {
		return Value{Err: ErrOptimisedOut}
	}
	return Value{Err: fmt.Errorf("%w: %w", ErrUnavailable, reason)}
}

func (h *host) read(l eval.Location, t *valueType) Value {
	h.parts++
	l, t = h.arrayAt(l, t)
	switch err := h.budget.Spend(valueSteps); {
	case err != nil:
		return missing(err)
	case t.err != nil:
		// Whatever the type, a value with no bits is optimised out.
		if _, err := h.machine.Read(l, 1); errors.Is(err, ErrOptimisedOut) {
			return missing(err)
		}
		return missing(t.err)
	case t.kind == KindArray:
		return h.readParts(KindArray, t.count, maxElements, func(i int) Value {
			return h.read(l.PlusBits(int64(i)*t.stride), t.element)
		})
	case t.kind == KindStruct:
		return h.readMembers(l, t)
	}
	data, err := h.machine.Read(l, int(t.bits))
	if err != nil {
		return missing(err)
	}
	v := Value{Kind: t.kind, Bytes: data, Text: h.spell(data, t)}
	h.charge(len(v.Text))
	return v
}

// readMembers leaves out the variants that the value is not.
func (h *host) readMembers(l eval.Location, t *valueType) Value {
	members := t.members
	if t.hasVariants {
		held, err := h.variantAt(l, t)
		if err != nil {
			return missing(err)
		}
		members = slices.DeleteFunc(slices.Clone(members), func(m member) bool { return m.variant != nil && m.variant != held })
	}
	return h.readParts(KindStruct, uint64(len(members)), maxValueParts, func(i int) Value {
		m := members[i]
		h.charge(len(m.name))
		v := h.read(l.PlusBits(m.offset), m.valueType)
		v.Name = m.name
		return v
	})
}

func (h *host) readParts(kind Kind, count uint64, most int, part func(i int) Value) Value {
	v := Value{Kind: kind}
	for i := 0; uint64(i) < count && i < most && h.parts < maxValueParts && !h.budget.Exhausted(); i++ {
		v.Parts = append(v.Parts, part(i))
	}
	v.Omitted = count - uint64(len(v.Parts))
	if len(v.Parts) == 0 {
		return v
	}
	// A value of which nothing is known is missing as a whole.
	first := v.Parts[0].Err
	if first != nil && !slices.ContainsFunc(v.Parts, func(p Value) bool {
		return p.Err == nil || errors.Is(p.Err, ErrOptimisedOut) != errors.Is(first, ErrOptimisedOut)
	}) && (v.Omitted == 0 || !errors.Is(first, ErrOptimisedOut)) {
		return Value{Err: first}
	}
	return v
}

func (h *host) spell(data []byte, t *valueType) string {
	raw := cursor.Uint(data)
	switch {
	case t.kind == KindFloat:
		return t.float.spell(raw)
	case t.kind == KindPointer:
		return h.spellPointer(t.space, raw)
	case t.kind == KindOpaque:
		return fmt.Sprintf("<bytes %x>", data)
	case t.kind == KindBool && raw <= 1:
		return strconv.FormatBool(raw == 1)
	}
	number := spellInteger(data, int(t.bits), t.signed)
	if name, ok := t.enumerators[number]; ok {
		return name
	}
	return number
}

func spellInteger(data []byte, bits int, signed bool) string {
	if bits <= 64 && signed {
		return strconv.FormatInt(int64(expr.SignExtend(cursor.Uint(data), bits)), 10)
	}
	if bits <= 64 {
		return strconv.FormatUint(cursor.Uint(data), 10)
	}
	data = slices.Clone(data)
	slices.Reverse(data)
	n := new(big.Int).SetBytes(data)
	if signed && n.Bit(bits-1) == 1 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(bits)))
	}
	return n.String()
}

// spellPointer tags the address with its space if there is a mask, and
// otherwise names a space that is neither global nor generic.
func (h *host) spellPointer(space, address uint64) string {
	if h.AddressMask != 0 {
		if tagged, err := h.AddressMask.Pack(space, address); err == nil {
			return fmt.Sprintf("%#x", tagged)
		}
	}
	switch memory, known := h.spec.MemoryOfNumber(space); {
	case !known:
		return fmt.Sprintf("%d#%#x", space, address)
	case memory == arch.SpaceGlobal || memory == arch.SpaceGeneric:
		return fmt.Sprintf("%#x", address)
	default:
		return fmt.Sprintf("%s#%#x", h.spec.SpaceOf(memory).Names[0], address)
	}
}
