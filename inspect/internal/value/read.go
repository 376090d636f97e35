package value

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/eval"
	"github.com/dwarfgen/dwarfgen/internal/expr"
	"github.com/dwarfgen/dwarfgen/target"
)

// Reader reads one variable's value in one lane.
type Reader struct {
	*Types
	Machine *eval.Machine
	// AddressMask, if not 0, makes pointers print with their space's tag.
	AddressMask target.AddressMask
	// Parts is how many more values may be made. The whole counts as one.
	Parts int
}

// Read returns the value of type t at l, or the part of it that a path of part numbers leads to.
func (r *Reader) Read(l eval.Location, t *Type, path []uint64) Value {
	for _, i := range path {
		var err error
		if l, t, err = r.part(l, t, i); err != nil {
			return Missing(err)
		}
	}
	return r.read(l, t)
}

// Memory is [Reader.Read] for the address that a pointer holds, or that any other value lies at, and the number of its space.
func (r *Reader) Memory(l eval.Location, t *Type, path []uint64) (space, address uint64, err error) {
	for _, i := range path {
		if l, t, err = r.part(l, t, i); err != nil {
			return 0, 0, err
		}
	}
	l, t = r.arrayAt(l, t)
	if t.kind == KindPointer {
		held, err := r.Machine.Read(l, int(t.bits))
		return t.space, cursor.Uint(held), err
	}
	address, inMemory := l.Address()
	if !inMemory {
		return 0, 0, errors.New("the value is not in memory")
	}
	return l.Space(), address, t.err
}

// part returns the location and the type of a part of the value at l.
func (r *Reader) part(l eval.Location, t *Type, i uint64) (eval.Location, *Type, error) {
	l, t = r.arrayAt(l, t)
	switch {
	case t.err != nil:
		return l, t, t.err
	case t.kind == KindPointer:
		to := r.At(t.pointee)
		if to.countVaries && i != 0 {
			return l, t, errors.New("the size of a descriptor is not known")
		}
		address, err := r.Machine.Read(l, int(t.bits))
		return eval.InSpace(t.space, cursor.Uint(address)).PlusBits(int64(i) * to.storedBits()), to, err
	case t.kind == KindArray && i >= t.count:
		return l, t, fmt.Errorf("the array has %d elements", t.count)
	case t.kind == KindArray:
		return l.PlusBits(int64(i) * t.stride), t.element, nil
	}
	m := t.members[i]
	if m.variant != nil {
		if held, err := r.variantAt(l, t); held != m.variant {
			return l, t, cmp.Or(err, errors.New("the value is another variant"))
		}
	}
	return l.PlusBits(m.offset), m.Type, nil
}

func (r *Reader) read(l eval.Location, t *Type) Value {
	r.Parts--
	l, t = r.arrayAt(l, t)
	switch err := r.Machine.Budget.Spend(Steps); {
	case err != nil:
		return Missing(err)
	case t.err != nil:
		// Whatever the type, a value with no bits is optimised out.
		if _, err := r.Machine.Read(l, 1); errors.Is(err, ErrOptimisedOut) {
			return Missing(err)
		}
		return Missing(t.err)
	case t.kind == KindArray:
		return r.readParts(KindArray, t.count, maxElements, func(i int) Value {
			return r.read(l.PlusBits(int64(i)*t.stride), t.element)
		})
	case t.kind == KindStruct:
		return r.readMembers(l, t)
	}
	data, err := r.Machine.Read(l, int(t.bits))
	if err != nil {
		return Missing(err)
	}
	v := Value{Kind: t.kind, Bytes: data, Text: r.spell(data, t)}
	r.charge(len(v.Text))
	return v
}

// readMembers leaves out the variants that the value is not.
func (r *Reader) readMembers(l eval.Location, t *Type) Value {
	members := t.members
	if t.hasVariants {
		held, err := r.variantAt(l, t)
		if err != nil {
			return Missing(err)
		}
		members = slices.DeleteFunc(slices.Clone(members), func(m member) bool { return m.variant != nil && m.variant != held })
	}
	return r.readParts(KindStruct, uint64(len(members)), MaxParts, func(i int) Value {
		m := members[i]
		r.charge(len(m.name))
		v := r.read(l.PlusBits(m.offset), m.Type)
		v.Name = m.name
		return v
	})
}

func (r *Reader) readParts(kind Kind, count uint64, most int, part func(i int) Value) Value {
	v := Value{Kind: kind}
	for i := 0; uint64(i) < count && i < most && r.Parts > 0 && !r.Machine.Budget.Exhausted(); i++ {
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

func (r *Reader) spell(data []byte, t *Type) string {
	raw := cursor.Uint(data)
	switch {
	case t.kind == KindFloat:
		return t.float.Spell(raw)
	case t.kind == KindPointer:
		return r.spellPointer(t.space, raw)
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
func (r *Reader) spellPointer(space, address uint64) string {
	if r.AddressMask != 0 {
		if tagged, err := r.AddressMask.Pack(space, address); err == nil {
			return fmt.Sprintf("%#x", tagged)
		}
	}
	switch memory, known := r.program.Spec().MemoryOfNumber(space); {
	case !known:
		return fmt.Sprintf("%d#%#x", space, address)
	case memory == arch.SpaceGlobal || memory == arch.SpaceGeneric:
		return fmt.Sprintf("%#x", address)
	default:
		return fmt.Sprintf("%s#%#x", r.program.Spec().SpaceOf(memory).Names[0], address)
	}
}

// charge spends steps whose lack is noticed later.
func (r *Reader) charge(steps int) { _ = r.Machine.Budget.Spend(steps) }
