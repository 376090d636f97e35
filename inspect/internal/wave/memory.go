package wave

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/dwarfgen/dwarfgen/inspect/internal/value"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/target"
)

// Memory returns where a pointer points in a lane, or where any other object lies. It is an error if that is not memory.
func (o Object) Memory(lane int) (space target.Space, address uint64, err error) {
	e := o.in
	if o.gone != nil || e == nil {
		return 0, 0, cmp.Or(o.gone, value.ErrOptimisedOut)
	}
	e.budget.Renew()
	t := e.types.At(o.variable.Type)
	expression, err := e.expressionOf(o.variable, t)
	if err := cmp.Or(checkLanes([]int{lane}, e.Lanes), e.checkInCall(lane), err); err != nil {
		return 0, 0, err
	}
	h := newHost(e, o.variable, expression)
	h.lane = lane
	l, err := h.locate(expression)
	if err != nil {
		return 0, 0, err
	}
	reader := value.Reader{Types: h.types, Machine: &h.machine}
	number, address, err := reader.Memory(l, t, o.path)
	if err != nil {
		return 0, 0, err
	}
	memory, known := e.spec.MemoryOfNumber(number)
	if !known {
		return 0, 0, fmt.Errorf("%s has no address space %d", e.target, number)
	}
	return target.Space(memory), address, nil
}

// ReadMemory reads memory as a lane's variables are read, so that a generic address leads into the space that it is for.
func (f *Frame) ReadMemory(space target.Space, lane int, address uint64, into []byte) error {
	if f.values == nil {
		return errors.New("the frame's code is not known")
	}
	info := f.values.spec.SpaceOf(arch.Space(space))
	if info == nil {
		return fmt.Errorf("%s has no %v memory", f.values.target, space)
	}
	f.values.budget.Renew()
	return f.values.ruleHost(lane).Memory(info.Number, address, into)
}
