package arch

import "github.com/dwarfgen/dwarfgen/internal/expr"

// Evaluation says how a vendor's expressions and stopped waves are read. Any
// of its functions may be nil.
type Evaluation struct {
	Operators []expr.Operator // the vendor's own, for expr.Format

	// PC and Mask are the vendor's names for what a snapshot may always call
	// "pc" and "exec".
	PC, Mask string
	// OwnLane is set where a vector register's number means the lane's own copy.
	// Otherwise it means all lanes' copies, side by side.
	OwnLane bool
	// SharedInEmptyCall is set where the compiler lists a function's variables in
	// shared memory twice: in the function with no location, and with one in an
	// inlined call of the function itself that has no code.
	SharedInEmptyCall bool
	// GlobalConstants is set where an address too wide for constant memory is
	// that of the constant's copy in global memory.
	GlobalConstants bool

	Calls Calls

	// CauseNamed returns the target.Cause that the vendor's tools print by a name, or 0.
	CauseNamed func(name string) uint32
	// Repair rewrites a variable's location that a vendor's compiler means in
	// another way than DWARF reads it, or refuses one that cannot be trusted.
	Repair func(e expr.Expression, v Variable, w *Wave) (expr.Expression, error)
	// Read reads memory that has more than one address. It returns false if the
	// bytes are not known.
	Read func(w *Wave, a Access, into []byte) bool
}

// Variable is what [Evaluation.Repair] knows of the variable that a location is for.
type Variable struct {
	Producer string // of its unit
	Bytes    uint64 // 0 if not known
	// InBareKernel reports whether its function is a kernel that has no frame base.
	InBareKernel func() bool
}

// Calls holds what .debug_frame leaves to a vendor's calling convention.
type Calls struct {
	// StackPointer names the register whose value in the caller is the canonical
	// frame address. It is "" if only a rule can give that value.
	StackPointer string
	// Unscale, if not nil, turns that address into the register's value.
	Unscale func(cfa uint64, w *Wave) (value uint64, known bool)
	// Preserved names the registers that a callee with no rule for them has kept.
	Preserved []string
	// ListsOverwritten, if not nil, reports whether a producer gives a rule for every
	// general register that a function overwrites. Then all the others are kept.
	ListsOverwritten func(producer string) bool
	// ShortReturn is set where a return address is the low 32 bits of the PC.
	// Otherwise it has 64, which may take a pair of registers.
	ShortReturn bool
	// Returns, if not nil, reports whether the code does nothing but return, by
	// when its function's frame is gone.
	Returns func(p *Processor, code []byte) bool
}

// Wave is a stopped wave, as the functions of an Evaluation see it.
type Wave struct {
	Spec      *Spec
	Processor *Processor
	Lanes     int // 0 if not known
	Register  func(name string) (value uint64, known bool)
	Memory    func(a Access, into []byte) bool
}

// Access is the address of a read. Space is never SpaceDefault.
type Access struct {
	Space   Space
	Lane    int
	Address uint64
}

// MemoryOfNumber returns the space with a DWARF number, and false for an
// unknown one. Of spaces that share a number it returns the first.
func (s *Spec) MemoryOfNumber(n uint64) (Space, bool) {
	if info := s.SpaceOfNumber(n); info != nil {
		return info.Space, true
	}
	return SpaceGlobal, n == 0
}

// MemoryOf returns the space that stands for all those with sp's DWARF number.
func (s *Spec) MemoryOf(sp Space) Space {
	var number uint64
	if info := s.SpaceOf(sp); info != nil {
		number = info.Number
	}
	memory, _ := s.MemoryOfNumber(number)
	return memory
}
