package inspect

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/eval"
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
	t        *valueType
	gone     error // why the object has no value, whatever its location says
}

var errRanOn = errors.New("the lanes have since left its scope")

func (e *evaluator) object(v *model.Variable) Object {
	t := e.types.at(v.Type)
	return Object{Name: v.Name, Type: t.name, Parameter: v.Parameter, in: e, variable: v, t: t}
}

// Variables lists the function's own variables, then those of each block around
// the frame's place, from the outside in.
func (f *StackFrame) Variables() []Object {
	if f.values == nil {
		return nil
	}
	f.values.budget.Renew()
	return f.objects(inScope(f.values.spec, f.source.Scope))
}

// Globals lists the variables outside functions that have a location.
func (f *StackFrame) Globals() []Object {
	if f.values == nil {
		return nil
	}
	f.values.budget.Renew()
	return f.objects(f.values.globals())
}

func (f *StackFrame) objects(variables []*model.Variable) []Object {
	e := f.values
	objects := make([]Object, 0, len(variables))
	for _, v := range variables {
		if e.budget.Exhausted() {
			break
		}
		o := e.object(v)
		switch {
		case v.Scope == nil:
		case f.ranOn && (e.left || !v.Scope.Code.Covers(ranges.Range{Low: e.at.pc, High: e.at.pc + 1})):
			o.gone = errRanOn
		case e.awaitsArgument(v):
			o.gone = errPrologue
		}
		objects = append(objects, o)
	}
	return objects
}

// awaitsArgument reports whether v is a parameter whose slot the prologue may not
// have filled yet. With no marked end, as from nvcc, a prologue is the code of
// the function's first line.
func (e *evaluator) awaitsArgument(v *model.Variable) bool {
	inSlot := len(v.Locations) == 1 && v.Locations[0].Everywhere && bytes.HasPrefix(v.Locations[0].Expr, []byte{dw.OpFbreg})
	if !v.Parameter || !inSlot || e.isCaller || v.Scope != v.Scope.Function {
		return false
	}
	line, body := int32(-1), uint64(0)
	for sequence, i := range e.program.RowsIn(v.Scope.Code.Bounds()) {
		switch row := sequence.Rows[i]; {
		case row.PrologueEnd:
			return e.at.pc < row.PC
		case line < 0:
			line = row.Line
		case body == 0 && row.Line != line:
			body = row.PC
		}
		e.charge(1)
	}
	return e.at.pc < body
}

// ReadRegister reads a register as [State] does, but as it was in this frame.
// In a caller, that is known only if the callees have kept it.
func (f *StackFrame) ReadRegister(name string, lane int, into []byte) error {
	if f.values == nil || f.values.left {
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
	if shape, _, size, _ := h.register(number); size > shape.bytes {
		offset = uint64(lane * shape.bytes)
	}
	return h.Register(number, offset, into)
}

// pathStep matches the first name, member or index of a path.
var pathStep = regexp.MustCompile(`^\s*(?:(\.|->)?\s*([^\s.\[\]*-]+)|\[\s*(-?\w+)\s*\])\s*`)

// Find returns the object at a path such as "tile[3]", "p.lo", "node->next" or
// "*out". Of variables with one name it takes the innermost. The error for a
// name that does not exist wraps [ErrNotFound].
func (f *StackFrame) Find(path string) (Object, error) {
	rest := strings.TrimLeft(path, "* \t")
	stars := strings.Count(path[:len(path)-len(rest)], "*")
	match := pathStep.FindStringSubmatch(rest)
	if match == nil || match[1] != "" || match[2] == "" {
		return Object{}, fmt.Errorf("%q does not start with a variable's name", path)
	}
	inReach := slices.Concat(f.Globals(), f.Variables())
	slices.Reverse(inReach)
	at := slices.IndexFunc(inReach, func(o Object) bool { return o.Name == match[2] })
	if at < 0 {
		return Object{}, fmt.Errorf("variable %q %w", match[2], ErrNotFound)
	}
	o := inReach[at]
	for rest = rest[len(match[0]):] + strings.Repeat("[0]", stars); rest != ""; rest = rest[len(match[0]):] {
		var err error
		switch match = pathStep.FindStringSubmatch(rest); {
		case match != nil && match[1] != "":
			o, err = o.member(match[2])
		case match != nil && match[3] != "":
			o, err = o.element(match[3])
		default:
			err = fmt.Errorf("%q is neither a member nor an index", rest)
		}
		if err != nil {
			return Object{}, err
		}
	}
	o.Name = strings.TrimSpace(path)
	return o, nil
}

// member looks through a pointer, base classes and members with no name.
func (o Object) member(name string) (Object, error) {
	whole := o
	if o.Kind() == KindPointer && o.Len() > 0 {
		whole = o.Part(0)
	}
	// The queue is bounded because a damaged type may hold another many times over.
	for queue, next := []Object{whole}, 0; next < min(len(queue), maxValueParts); next++ {
		for i, m := range queue[next].t.members {
			if m.name == name {
				return queue[next].Part(uint64(i)), nil
			}
			if (m.name == "" || m.name[0] == '<') && len(queue) < maxValueParts {
				queue = append(queue, queue[next].Part(uint64(i)))
			}
		}
	}
	return Object{}, fmt.Errorf("member %q %w in %s", name, ErrNotFound, whole.Type)
}

func (o Object) element(index string) (Object, error) {
	i, err := strconv.ParseInt(index, 0, 64)
	switch {
	case err != nil:
		return o, fmt.Errorf("the index %q is no whole number", index)
	case o.Kind() == KindArray && o.t.countVaries: // each lane checks its own count
	case o.Kind() != KindArray && o.Kind() != KindPointer || o.Len() == 0:
		return o, fmt.Errorf("%s has no elements", o.Type)
	case o.Kind() == KindArray && uint64(i) >= o.Len():
		return o, fmt.Errorf("element %d %w in %s", i, ErrNotFound, o.Type)
	}
	return o.Part(uint64(i)), nil
}

// Kind returns the kind of value that the object has when it can be read.
func (o Object) Kind() Kind {
	if o.t == nil || o.t.err != nil {
		return KindMissing
	}
	return o.t.kind
}

// Len counts an array's elements or a struct's members. A pointer has one part,
// which is what it points to, if that has a type that can be read. A tagged
// union has the members of all its variants, and an array that a descriptor
// describes has as many elements as in the frame's lane that has most.
func (o Object) Len() uint64 {
	switch o.Kind() {
	case KindArray:
		if o.t.countVaries {
			return o.longest()
		}
		return o.t.count
	case KindStruct:
		return uint64(len(o.t.members))
	case KindPointer:
		if o.in.types.at(o.t.pointee).err == nil {
			return 1
		}
	}
	return 0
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
	part := o
	part.Name, part.Parameter = fmt.Sprintf("[%d]", int64(i)), false
	switch kind := o.Kind(); {
	case kind == KindPointer:
		part.t = o.in.types.at(o.t.pointee)
	case kind == KindArray && (o.t.countVaries || i < o.t.count):
		part.t = o.t.element
	case kind == KindStruct && i < o.Len():
		part.Name, part.t = o.t.members[i].name, o.t.members[i].valueType
	default:
		return Object{Name: part.Name, gone: errors.New("there is no such part")}
	}
	part.Type, part.path = part.t.name, append(slices.Clip(o.path), i)
	return part
}

// Read returns the object's value in each lane. With no lanes it returns one,
// which is unavailable if it depends on the lane. Of each value it reads up to
// the given number of parts, and counts the rest as omitted; 0 means 4,096.
func (o Object) Read(parts int, lanes ...int) []Value {
	if o.in != nil {
		o.in.budget.Renew()
		if err := checkLanes(lanes, o.in.Lanes); err != nil {
			o.gone = err
		}
	}
	if parts <= 0 || parts >= maxValueParts {
		return o.values(lanes, maxValueParts)
	}
	return o.values(lanes, parts+1) // the whole counts as a part too
}

func (o Object) values(lanes []int, parts int) []Value {
	e, values := o.in, make([]Value, max(len(lanes), 1))
	if o.gone != nil || e == nil {
		return slices.Repeat([]Value{missing(cmp.Or(o.gone, ErrOptimisedOut))}, len(values))
	}
	location, err := e.expressionOf(o.variable, e.types.at(o.variable.Type))
	if err != nil {
		return slices.Repeat([]Value{missing(err)}, len(values))
	}
	shared := -1 // the index of a value that is the same in every lane
	for i := range values {
		h := newHost(e, o.variable, location)
		if h.parts = maxValueParts - parts; i < len(lanes) {
			h.lane = lanes[i]
		}
		switch before := e.budget.Used(); {
		case i < len(lanes) && e.lanes != nil && !slices.Contains(e.lanes, h.lane):
			values[i] = missing(fmt.Errorf("lane %d is not known to be in this call", h.lane))
		case shared >= 0:
			values[i] = values[shared]
		default:
			if values[i] = h.value(location, o.path); h.laneMatters && len(lanes) == 0 {
				values[i] = missing(errors.New("it depends on the lane, and there is none to show"))
			} else if !h.laneMatters && len(lanes) > 1 {
				shared = i
				e.charge(int(e.budget.Used()-before) / valueSteps * len(lanes)) // printing each copy is work too
			}
		}
	}
	return values
}

// part is [Object.Part] for the value at l, in the host's lane.
func (h *host) part(l eval.Location, t *valueType, i uint64) (eval.Location, *valueType, error) {
	switch l, t = h.arrayAt(l, t); {
	case t.err != nil:
		return l, t, t.err
	case t.kind == KindPointer:
		to := h.types.at(t.pointee)
		if to.countVaries && i != 0 {
			return l, t, errors.New("the size of a descriptor is not known")
		}
		address, err := h.machine.Read(l, int(t.bits))
		return eval.InSpace(t.space, cursor.Uint(address)).PlusBits(int64(i) * to.storedBits()), to, err
	case t.kind == KindArray && i >= t.count:
		return l, t, fmt.Errorf("the array has %d elements", t.count)
	case t.kind == KindArray:
		return l.PlusBits(int64(i) * t.stride), t.element, nil
	}
	m := t.members[i]
	if m.variant != nil {
		if held, err := h.variantAt(l, t); held != m.variant {
			return l, t, cmp.Or(err, errors.New("the value is another variant"))
		}
	}
	return l.PlusBits(m.offset), m.valueType, nil
}
