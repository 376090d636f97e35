package wave

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/inspect/internal/value"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// Object is a variable in a frame, or a part of one, that has not been read.
type Object struct {
	Name      string // an element's is its index in brackets
	Type      string
	Parameter bool

	in       *evaluator
	variable *model.Variable
	path     []uint64 // the number of each part, from the variable to the object
	t        *value.Type
	unproved bool  // as in its frame
	gone     error // why the object has no value, whatever its location says
}

var errRanOn = errors.New("the lanes have since left its scope")

func (e *evaluator) object(v *model.Variable) Object {
	t := e.types.At(v.Type)
	return Object{Name: v.Name, Type: t.Name, Parameter: v.Parameter, in: e, variable: v, t: t}
}

// Variables lists the function's own variables, then those of each block around
// the frame's place, from the outside in.
func (f *Frame) Variables() []Object {
	if f.values == nil {
		return nil
	}
	f.values.budget.Renew()
	return f.objects(inScope(f.values.spec, f.Source.Scope))
}

// Globals lists the variables outside functions that have a location.
func (f *Frame) Globals() []Object {
	if f.values == nil {
		return nil
	}
	f.values.budget.Renew()
	return f.objects(f.values.globals())
}

func (f *Frame) objects(variables []*model.Variable) []Object {
	e := f.values
	objects := make([]Object, 0, len(variables))
	for _, v := range variables {
		if e.budget.Exhausted() {
			break
		}
		o := e.object(v)
		o.unproved = f.unproved
		switch {
		case v.Scope == nil:
		case f.ranOn && !v.Scope.Code.Covers(ranges.Range{Low: e.at.PC, High: e.at.PC + 1}):
			o.gone = errRanOn
		case e.awaitsArgument(v):
			o.gone = errPrologue
		}
		objects = append(objects, o)
	}
	return objects
}

// awaitsArgument reports whether v is a parameter whose slot the prologue may not
// have filled yet.
func (e *evaluator) awaitsArgument(v *model.Variable) bool {
	inSlot := len(v.Locations) == 1 && v.Locations[0].Everywhere && bytes.HasPrefix(v.Locations[0].Expr, []byte{dw.OpFbreg})
	if !v.Parameter || !inSlot || e.isCaller || v.Scope != v.Scope.Function {
		return false
	}
	return e.at.PC < e.binary.Prologue(v.Scope).FrameReady
}

// ReadRegister reads a register as [State] does, but as it was in this frame.
// In a caller, that is known only if the callees have kept it.
func (f *Frame) ReadRegister(name string, lane int, into []byte) error {
	if f.values == nil {
		return errors.New("the frame's registers are not known")
	}
	e := f.values
	e.budget.Renew()
	number, err := e.numberOf(name)
	if err != nil {
		return err
	}
	h := e.ruleHost(lane)
	var offset uint64
	if shape, _, size, _ := h.register(number); size > shape.Bytes {
		offset = uint64(lane * shape.Bytes)
	}
	return h.Register(number, offset, into)
}

// Kind returns the kind of value that the object has when it can be read.
func (o Object) Kind() value.Kind { return o.t.Kind() }

// Len counts an array's elements or a struct's members. A pointer has one part,
// which is what it points to, if that has a type that can be read. A tagged
// union has the members of all its variants, and an array that a descriptor
// describes has as many elements as in the frame's lane that has most.
func (o Object) Len() uint64 {
	if o.t == nil {
		return 0
	}
	if count, fixed := o.in.types.Len(o.t); fixed {
		return count
	}
	return o.longest()
}

// longest reads the count of an array in each lane, and none of its elements.
func (o Object) longest() (count uint64) {
	o.in.budget.Renew()
	lanes := o.in.lanes
	if lanes == nil {
		for lane := range o.in.Lanes {
			lanes = append(lanes, lane)
		}
	}
	for _, v := range o.values(lanes, 1) {
		count = max(count, v.Omitted)
	}
	return count
}

// Part returns an element or a member, counting from 0. A pointer may be
// indexed past its one part. Any other part that does not exist is unavailable.
func (o Object) Part(i uint64) Object {
	var types *value.Types
	if o.in != nil {
		types = o.in.types
	}
	name, t := types.Part(o.t, i)
	if t == nil {
		return Object{Name: name, gone: errors.New("there is no such part")}
	}
	o.Name, o.Type, o.Parameter, o.t, o.path = name, t.Name, false, t, append(slices.Clip(o.path), i)
	return o
}

// Read returns the object's value in each lane. With no lanes it returns one,
// which is unavailable if it depends on the lane. Of each value it reads up to
// the given number of parts, and counts the rest as omitted; 0 means 4,096.
func (o Object) Read(parts int, lanes ...int) []value.Value {
	if o.in != nil {
		o.in.budget.Renew()
		if err := checkLanes(lanes, o.in.Lanes); err != nil {
			o.gone = err
		}
	}
	if parts <= 0 || parts >= value.MaxParts {
		return o.values(lanes, value.MaxParts)
	}
	return o.values(lanes, parts+1) // the whole counts as a part too
}

func (e *evaluator) checkInCall(lane int) error {
	if e.lanes != nil && !slices.Contains(e.lanes, lane) {
		return fmt.Errorf("lane %d is not known to be in this call", lane)
	}
	return nil
}

func (o Object) values(lanes []int, parts int) []value.Value {
	e, values := o.in, make([]value.Value, max(len(lanes), 1))
	if o.gone != nil || e == nil {
		return slices.Repeat([]value.Value{value.Missing(cmp.Or(o.gone, value.ErrOptimisedOut))}, len(values))
	}
	location, err := e.expressionOf(o.variable, e.types.At(o.variable.Type))
	if err != nil {
		return slices.Repeat([]value.Value{value.Missing(err)}, len(values))
	}
	shared := -1 // the index of a value that is the same in every lane
	for i := range values {
		h := newHost(e, o.variable, location)
		if i < len(lanes) {
			h.lane = lanes[i]
		}
		switch before := e.budget.Used(); {
		case i < len(lanes) && e.checkInCall(h.lane) != nil:
			values[i] = value.Missing(e.checkInCall(h.lane))
		case shared >= 0:
			values[i] = values[shared]
		default:
			values[i] = h.value(location, o.path, parts)
			if h.laneMatters && len(lanes) == 0 {
				values[i] = value.Missing(o.whyNoLane())
			} else if !h.laneMatters && len(lanes) > 1 {
				shared = i
				e.charge(int(e.budget.Used()-before) / value.Steps * len(lanes)) // printing each copy is work too
			}
		}
	}
	return values
}

func (o Object) whyNoLane() error {
	if o.unproved {
		return errors.New("its value at the fault is not proved")
	}
	return errors.New("it depends on the lane, and there is none to show")
}
