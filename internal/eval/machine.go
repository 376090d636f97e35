// Package eval runs DWARF expressions and call frame rules against a stopped program.
package eval

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/expr"
	"github.com/dwarfgen/dwarfgen/internal/limit"
)

// Limits on one evaluation.
const (
	MaxSteps   = 100_000 // operators run
	MaxStack   = 1024    // entries
	MaxNesting = 16      // composites within composites, and expressions that need others
)

// NewBudget returns a budget that bounds the steps of many evaluations together.
func NewBudget(steps int64) *limit.Budget {
	return limit.NewBudget(steps, 0, fmt.Errorf("%w: evaluation takes more than %d steps in all", limit.Err, steps))
}

// Host is the stopped program as one lane sees it. Registers and address spaces
// go by their DWARF numbers. An error makes the value unavailable and says why.
type Host interface {
	Lane() uint64
	Register(number, offset uint64, into []byte) error
	RegisterBytes(number uint64) (int, error)
	Memory(space, address uint64, into []byte) error

	// Relocate turns an address in the file into one in the program.
	Relocate(address uint64) uint64
	// Indexed reads an entry of .debug_addr.
	Indexed(index uint64) (uint64, error)
	// BaseType describes the entry at an offset in the unit.
	BaseType(offset uint64) (Type, error)

	FrameBase() (Location, error)
	CFA() (Location, error)
	// AtEntry finds the value that a register had when the function was called.
	AtEntry(register uint64) (Location, error)
}

// Machine evaluates expressions. It follows the model of AMD's extensions, of
// which standard DWARF is a subset: the stack holds both values and locations.
type Machine struct {
	Host        Host
	AddressSize int // in bytes; 0 means 8
	Budget      *limit.Budget
	Object      *Location // the value whose type the expression describes, if any
}

type role uint8

const (
	isValue role = iota
	isLocation
	isOpen // a composite that later pieces extend
)

// entry is one place on the stack.
type entry struct {
	role role
	value
	// where is the location, or where a value with unread bits lies. Values are
	// read late because IGC dereferences eight bytes to show four, and pushes
	// values wider than any stack entry.
	where  Location
	unread int
	final  bool // DW_OP_stack_value made this value the result
}

// run is one evaluation. Its first error sticks.
type run struct {
	*Machine
	stack    []entry
	repeated uint64 // pieces made by Extend and SelectBits
	err      error
}

// Evaluate runs e on a stack that holds the initial locations and returns the
// location that it describes.
func (m *Machine) Evaluate(e expr.Expression, initial ...Location) (Location, error) {
	r := run{Machine: m, stack: make([]entry, 0, 4)}
	for _, l := range initial {
		r.pushLocation(l)
	}
	for next, steps := 0, 0; next < len(e); steps++ {
		if steps == MaxSteps {
			return Location{}, fmt.Errorf("%w: the expression runs more than %d operators", limit.Err, MaxSteps)
		}
		o := &e[next]
		next++
		r.fail(m.Budget.Spend(1))
		if r.step(o) {
			next = o.Target
		}
		if r.err != nil {
			return Location{}, r.err
		}
	}
	result := r.result()
	return result, r.err
}

// Integer runs an expression that gives a signed number, such as an array's bound.
func (m *Machine) Integer(e expr.Expression) (int64, error) {
	l, err := m.Evaluate(e)
	if err != nil {
		return 0, err
	}
	n, isNumber := l.Address()
	if !isNumber {
		var data []byte
		data, err = m.Read(l, m.generic().bits())
		n = cursor.Uint(data)
	}
	return value{m.generic(), n}.signed(), err
}

// Base turns the location of a frame base or a base register into the memory
// location that offsets count from: a register holds that address.
func (m *Machine) Base(l Location) (Location, error) {
	if l.storage == inMemory {
		return l, nil
	}
	size := m.generic().Bytes
	if l.storage == inRegister {
		registerSize, err := m.Host.RegisterBytes(l.number)
		if err != nil {
			return Location{}, err
		}
		size = min(size, registerSize)
	}
	data, err := m.Read(l, 8*size)
	return atAddress(cursor.Uint(data)), err
}

func (m *Machine) generic() Type { return Type{Bytes: min(cmp.Or(m.AddressSize, 8), 8)} }

func (r *run) result() Location {
	if len(r.stack) == 0 {
		return Location{}
	}
	// Taking the top alone would show one part of a value as the whole.
	if slices.ContainsFunc(r.stack[:len(r.stack)-1], func(e entry) bool { return e.final || e.role == isOpen }) {
		r.failf("the expression leaves several results that no piece operator joins")
	}
	if r.topIsOpen() {
		return r.stack[len(r.stack)-1].where
	}
	return r.popLocation()
}

func (r *run) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *run) failf(format string, args ...any) { r.fail(fmt.Errorf(format, args...)) }

func (r *run) push(e entry) {
	if len(r.stack) == MaxStack {
		r.failf("%w: the expression's stack grows past %d entries", limit.Err, MaxStack)
		return
	}
	r.stack = append(r.stack, e)
}

func (r *run) pushValue(v value) { r.push(entry{value: v.wrapped()}) }

func (r *run) pushNumber(n uint64) { r.pushValue(value{r.generic(), n}) }

func (r *run) pushLocation(l Location) { r.push(entry{role: isLocation, where: l}) }

func (r *run) pushFound(l Location, err error) {
	r.fail(err)
	r.pushLocation(l)
}

// pushBits pushes the value held in the first bits at l, extended with zeros to t.
func (r *run) pushBits(l Location, bits uint64, t Type) {
	const widest = 1 << 16
	if bits == 0 || bits > widest {
		r.failf("the expression reads a value of %d bits", bits)
		return
	}
	r.push(entry{value: value{Type: t}, where: l, unread: int(bits)})
}

func (r *run) topIsOpen() bool { return len(r.stack) > 0 && r.stack[len(r.stack)-1].role == isOpen }

func (r *run) peek(depth uint64) entry {
	if depth >= uint64(len(r.stack)) {
		r.failf("the expression takes more from its stack than it put there")
		return entry{value: value{Type: r.generic()}}
	}
	e := r.stack[len(r.stack)-1-int(depth)]
	if e.role == isOpen {
		r.failf("the expression uses an unfinished run of pieces as an operand")
	}
	return e
}

func (r *run) pop() entry {
	e := r.peek(0)
	r.stack = r.stack[:max(len(r.stack)-1, 0)]
	return e
}

func (r *run) popValue() value {
	e := r.pop()
	switch {
	case r.err != nil:
	case e.role == isValue && e.unread == 0:
		return e.value
	case e.role == isValue && max(e.unread, e.bits()) <= 64:
		data, err := r.Read(e.where, e.unread)
		r.fail(err)
		return value{e.Type, cursor.Uint(data)}.wrapped()
	case e.role == isValue:
		r.failf("the expression computes with a value wider than 64 bits")
	case e.where.storage == inMemory && e.where.number == 0 && e.where.bit == 0:
		return value{r.generic(), e.where.byte}.wrapped()
	default:
		r.failf("the expression computes with a location that is no plain address")
	}
	return value{Type: r.generic()}
}

func (r *run) popNumber() uint64 {
	v := r.popValue()
	if v.Encoding == Float {
		r.failf("the expression uses a floating-point value as a whole number")
	}
	return v.raw
}

func (r *run) popSigned() int64 {
	v := r.popValue()
	if v.Encoding == Unsigned {
		return int64(v.raw)
	}
	return v.signed()
}

func (r *run) popLocation() Location {
	e := r.peek(0)
	if e.role == isValue && !e.final {
		return atAddress(r.popNumber())
	}
	r.pop()
	if e.role != isValue {
		return e.where
	}
	if e.unread == 0 {
		return Implicit(binary.LittleEndian.AppendUint64(nil, e.raw)[:e.Bytes])
	}
	var l Location
	r.fail(l.add(e.where, uint64(e.unread)))
	padding := max(e.bits()-e.unread, 0)
	r.fail(l.add(Implicit(make([]byte, (padding+7)/8)), uint64(padding)))
	// Bits past the value are unknown, not optimised out.
	r.fail(l.add(Implicit(make([]byte, e.Bytes)).Plus(int64(e.Bytes)), maxBits/2))
	return l
}
