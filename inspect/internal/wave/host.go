package wave

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"fmt"
	"math"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/inspect/internal/value"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/eval"
	"github.com/dwarfgen/dwarfgen/internal/expr"
)

// host is the eval.Host of one variable in one lane. That of the rules of
// .debug_frame has no variable.
type host struct {
	*evaluator
	machine  eval.Machine
	variable *model.Variable
	lane     int
	bias     uint64 // added to the expression's addresses

	onEntry     bool // a register that has been saved or moved is read from there
	laneMatters bool // another lane may get another value
	// entryLanes stands for the execution mask at entry, where the rules need it and do not give it.
	entryLanes func() uint64
	nesting    int // of frame bases and call frame rules
}

func newHost(e *evaluator, v *model.Variable, location expr.Expression) *host {
	h := &host{evaluator: e, variable: v}
	h.machine = eval.Machine{Host: h, AddressSize: v.Unit.AddressSize, Budget: e.budget}
	// Only global data moves with the code, and only where a file is loaded as a whole.
	if !e.spec.Container.SectionPerKernel && v.AddressClass == 0 && !e.leavesGlobalMemory(location) {
		h.bias = e.LoadBias
	}
	return h
}

// leavesGlobalMemory reports whether a location names an address space that the file is not loaded into.
func (e *evaluator) leavesGlobalMemory(location expr.Expression) bool {
	for i, o := range location {
		if o.Kind != expr.SpaceAddress {
			continue
		}
		if i == 0 || location[i-1].Kind != expr.Const {
			return true
		}
		if space, _ := e.spec.MemoryOfNumber(location[i-1].Args[0]); space != arch.SpaceGlobal && space != arch.SpaceGeneric {
			return true
		}
	}
	return false
}

// locate returns where the variable is.
func (h *host) locate(location expr.Expression) (eval.Location, error) {
	l, err := h.machine.Evaluate(location)
	if class := h.variable.AddressClass; class != 0 {
		l = l.Within(class)
	}
	return l, err
}

// value reads a part of the variable, of which it makes at most a number of values.
func (h *host) value(location expr.Expression, path []uint64, parts int) value.Value {
	l, err := h.locate(location)
	if err != nil {
		return value.Missing(err)
	}
	reader := value.Reader{Types: h.types, Machine: &h.machine, AddressMask: h.AddressMask, Parts: parts}
	return reader.Read(l, h.types.At(h.variable.Type), path)
}

func (h *host) Lane() uint64 {
	h.laneMatters = true
	return uint64(h.lane)
}

// register returns a register's shape, and where the bytes that its number
// stands for start.
func (h *host) register(number uint64) (shape RegisterShape, start, size int, err error) {
	file, n := h.spec.FileOfNumber(number)
	if file == nil {
		return shape, 0, 0, fmt.Errorf("%s has no register with the DWARF number %d", h.target, number)
	}
	shape = shapeOf(h.target, file, n)
	if shape.Copies > 1 && h.spec.Evaluation.OwnLane {
		return shape, int(h.Lane()) * shape.Bytes, shape.Bytes, nil
	}
	return shape, 0, shape.Bytes * shape.Copies, nil
}

// numberOf returns the DWARF number of a register that is given by name.
func (e *evaluator) numberOf(name string) (uint64, error) {
	r, err := e.target.ParseRegister(name)
	if err != nil {
		return 0, err
	}
	file := e.spec.FileOf(arch.Register(r), cmp.Or(e.Lanes, MaxLanes))
	if file == nil {
		return 0, fmt.Errorf("a wave of %d lanes has no register %s", e.Lanes, name)
	}
	return uint64(file.Number(arch.Register(r))), nil
}

func (h *host) RegisterBytes(number uint64) (int, error) {
	if words, isVirtual, err := h.virtualWords(number); isVirtual {
		return virtualBytes(words), err
	}
	_, _, size, err := h.register(number)
	return size, err
}

func (h *host) Register(number, offset uint64, into []byte) error {
	words, isVirtual, err := h.virtualWords(number)
	switch {
	case err != nil:
		return err
	case isVirtual:
		return h.readVirtual(words, offset, into)
	}
	return h.readReal(number, offset, into)
}

// readReal reads a register of the machine, as it is in the host's own call.
func (h *host) readReal(number, offset uint64, into []byte) error {
	shape, start, size, err := h.register(number)
	switch {
	case err != nil:
		return err
	case offset > uint64(size) || len(into) > size-int(offset):
		return fmt.Errorf("the location runs past the end of register %s", shape.Name)
	case h.onEntry && h.hasMoved(number):
		return h.ruleHost(h.lane).readAtEntry(number, shape.Name, offset, into)
	case h.isCaller && h.callee == nil:
		return fmt.Errorf("a callee may have overwritten register %s", shape.Name)
	case h.isCaller:
		callee := h.callee.ruleHost(h.lane)
		err = callee.readAtEntry(number, shape.Name, offset, into)
		h.laneMatters = h.laneMatters || callee.laneMatters
		return err
	case !h.State.ReadRegister(shape.Name, start+int(offset), into):
		return fmt.Errorf("register %s is not known", shape.Name)
	}
	return nil
}

var (
	errPrologue = errors.New("the function has not set up its frame yet")
	errEpilogue = errors.New("the function is giving up its frame")
)

func (h *host) Memory(number, address uint64, into []byte) error {
	space, ok := h.spec.MemoryOfNumber(number)
	if !ok {
		return fmt.Errorf("%s has no address space %d", h.target, number)
	}
	switch {
	case space == arch.SpaceConstant && h.spec.Evaluation.GlobalConstants && address > math.MaxUint32:
		space = arch.SpaceGlobal
	case space == arch.SpacePrivate && h.variable != nil && h.frameGone():
		return errEpilogue
	}
	info := h.spec.SpaceOf(space)
	if info.PointerBytes != 0 {
		address &= 1<<(8*info.PointerBytes) - 1
	}
	access := arch.Access{Space: space, Address: address}
	if space == arch.SpacePrivate || space == arch.SpaceGeneric {
		access.Lane = int(h.Lane())
	}
	if read := h.spec.Evaluation.Read; read != nil {
		ok = read(&h.vendor, access, into)
	} else {
		ok = h.readMemory(access, into)
	}
	if !ok {
		return fmt.Errorf("%s memory at %#x is not known", info.Names[0], address)
	}
	return nil
}

func (h *host) Relocate(address uint64) uint64 { return address + h.bias }

var errNoUnit = errors.New("a rule of .debug_frame uses an operator that needs a unit")

func (h *host) Indexed(index uint64) (uint64, error) {
	if h.variable == nil {
		return 0, errNoUnit
	}
	address, _, ok := h.variable.Unit.Address(index)
	if !ok {
		return 0, fmt.Errorf(".debug_addr has no entry %d", index)
	}
	return address, nil
}

func (h *host) BaseType(offset uint64) (eval.Type, error) {
	if h.variable == nil {
		return eval.Type{}, errNoUnit
	}
	u := h.variable.Unit
	if offset >= uint64(u.End-u.Offset) {
		return eval.Type{}, errors.New("the expression refers to a type outside its unit")
	}
	return h.types.At(dwarf.Offset(uint64(u.Offset) + offset)).Base()
}

// nested runs an expression that the running one depends on.
func (h *host) nested(find func() (eval.Location, error)) (eval.Location, error) {
	if h.nesting == eval.MaxNesting {
		return eval.Location{}, errors.New("the frame's address depends on itself")
	}
	h.nesting++
	defer func() { h.nesting-- }()
	return find()
}

func (h *host) FrameBase() (eval.Location, error) {
	return h.nested(func() (l eval.Location, err error) {
		s := h.program.ScopeAt(h.at.PC)
		switch {
		case h.variable == nil || s == nil:
			return l, errNoUnit
		case h.frameGone():
			return l, errEpilogue
		}
		code := s.Function.FrameBase.At(h.at.PC)
		if len(code) == 0 {
			return l, errors.New("the function has no frame base here")
		}
		base, err := h.program.Expression(code, s.Unit, h.budget)
		if err != nil {
			return l, err
		}
		// A frame pointer still holds the caller's until the prologue has run.
		if len(base) == 1 && base[0].Kind == expr.Reg && s.Function.FrameBase[0].Everywhere && h.binary.Prologue(s.Function).Holds(h.at.PC) {
			return l, errPrologue
		}
		if l, err = h.machine.Evaluate(base); err != nil {
			return l, err
		}
		return h.machine.Base(l)
	})
}
