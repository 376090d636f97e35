package dap

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	protocol "github.com/google/go-dap"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/lazy"
)

const (
	// glanceParts is how many members or elements a value shows before it is opened.
	glanceParts = 8
	// pageParts is the most elements in one reply. More come as ranges that open in turn.
	pageParts = 1000
)

// lister lists what opens under a scope or a variable.
type lister func(protocol.VariablesArguments) []protocol.Variable

// quantity is a variable, a part of one or a watch, in one lane or in all of a frame's.
type quantity struct {
	frame *frame
	name  string
	path  string // which evaluate finds it by; "" if there is none
	lane  int    // or anyLane for all
	// in returns the object in a lane. It differs by lane where an index does.
	in func(lane int) (inspect.Object, error)
}

func (f *frame) quantityOf(o inspect.Object) quantity {
	return quantity{f, cmp.Or(o.Name, "??"), o.Name, anyLane, func(int) (inspect.Object, error) { return o, nil }}
}

func (s *session) scopes(a protocol.ScopesArguments) (any, error) {
	f, err := s.frames.get("frame", a.FrameId)
	if err != nil {
		return nil, err
	}
	scopes := []protocol.Scope{{Name: "Locals", PresentationHint: "locals", VariablesReference: s.objects(f, f.Variables())}}
	if globals := f.Globals(); len(globals) > 0 {
		scopes = append(scopes, protocol.Scope{Name: "Globals", VariablesReference: s.objects(f, globals)})
	}
	scopes = append(scopes, s.reportScopes(f.view)...)
	registers := func(protocol.VariablesArguments) (list []protocol.Variable) {
		for _, r := range f.view.Registers() {
			list = append(list, s.describeRegister(f, r, anyLane))
		}
		return list
	}
	return protocol.ScopesResponseBody{Scopes: append(scopes,
		protocol.Scope{Name: "Lanes", VariablesReference: s.children.add(f.view.listLanes)},
		protocol.Scope{Name: "Registers", PresentationHint: "registers", VariablesReference: s.children.add(registers), Expensive: true},
	)}, nil
}

// objects returns the handle of a scope's variables.
func (s *session) objects(f *frame, objects []inspect.Object) int {
	return s.children.add(func(protocol.VariablesArguments) []protocol.Variable {
		list := make([]protocol.Variable, len(objects))
		inner := map[string]int{} // counts the variables of each name further in
		for i, o := range slices.Backward(objects) {
			q := f.quantityOf(o)
			if n := inner[o.Name]; n > 0 { // editors merge variables of one name
				q.name, q.path = fmt.Sprintf("%s (shadowed %d)", q.name, n), ""
			}
			inner[o.Name]++
			list[i] = s.describe(q)
		}
		return list
	})
}

func (s *session) variables(a protocol.VariablesArguments) (any, error) {
	list, err := s.children.get("variables reference", a.VariablesReference)
	if err != nil {
		return nil, err
	}
	return protocol.VariablesResponseBody{Variables: append([]protocol.Variable{}, list(a)...)}, nil
}

// describe reads just enough of a quantity to show it. If its lanes differ it
// opens into those, and otherwise into its parts.
func (s *session) describe(q quantity) protocol.Variable {
	described := protocol.Variable{Name: q.name, EvaluateName: q.path}
	view, lane := q.frame.view, q.lane
	alike := true
	if lane == anyLane {
		described.Value, alike = view.glance(q.text)
		lane = view.firstLane()
	} else {
		described.Value = q.text(lane)
		if q.path != "" {
			described.EvaluateName = fmt.Sprintf("%s@%d", q.path, lane)
		}
	}
	o, err := q.in(lane)
	described.Type = o.Type
	if kind := o.Kind(); alike && (kind == inspect.KindPointer || kind == inspect.KindArray || kind == inspect.KindStruct) {
		if place, err := q.memoryOf(lane); err == nil {
			described.MemoryReference = place.reference()
		}
	}
	switch {
	case alike && (err != nil || !view.isHere(lane) && !view.hasNoLanes()):
	case !alike || q.lane == anyLane && o.Len() == 0 && view.lanes > 1 && !view.hasNoLanes():
		described.VariablesReference = s.lanesOf(view, func(lane int) protocol.Variable {
			own := q
			own.lane = lane
			return s.describe(own)
		})
	case o.Len() > 0:
		described.VariablesReference = s.partsOf(q, o, 0, o.Len())
		if o.Kind() == inspect.KindArray {
			described.IndexedVariables = int(min(o.Len(), math.MaxInt32))
		}
	}
	return described
}

// text spells a quantity's value in one lane, or for anyLane as far as it is the same in all.
func (q quantity) text(lane int) string {
	lanes := []int{lane}
	if lane == anyLane {
		lanes = nil
	} else if !q.frame.view.isHere(lane) {
		return "<" + q.frame.view.whereIs(lane) + ">"
	}
	o, err := q.in(lane)
	if err != nil {
		return unavailable(err)
	}
	value := o.Read(glanceParts, lanes...)[0]
	if errors.Is(value.Err, inspect.ErrUnavailable) {
		return "<" + value.Err.Error() + ">"
	}
	return value.String()
}

func unavailable(reason error) string { return fmt.Sprintf("<%v: %v>", inspect.ErrUnavailable, reason) }

// firstLane returns a lane that is in the stack shown, and active if any is.
func (v *view) firstLane() int {
	if len(v.shown.Lanes) == 0 {
		return 0
	}
	return v.shown.Lanes[0]
}

// glance spells one value if the lanes agree, and otherwise each lane's. Those
// of inactive lanes are in parentheses, and a lane that is elsewhere has a dash.
func (v *view) glance(text func(lane int) string) (spelled string, alike bool) {
	if v.hasNoLanes() {
		return text(anyLane), true
	}
	list := slices.Repeat([]string{"-"}, v.lanes)
	var all, active []string
	for lane := range list {
		if !v.isHere(lane) {
			continue
		}
		value := text(lane)
		all = append(all, value)
		list[lane] = value
		if strings.HasPrefix(value, "<"+inspect.ErrUnavailable.Error()) {
			list[lane] = "?" // the lane's own entry says why
		}
		if v.isActive(lane) {
			active = append(active, value)
		} else {
			list[lane] = "(" + list[lane] + ")"
		}
	}
	switch {
	case len(slices.Compact(all)) == 1:
		return all[0], true
	case len(active) > 1 && len(slices.Compact(active)) == 1:
		return active[0] + " in the active lanes", false
	}
	return "[" + strings.Join(list, ", ") + "]", false
}

// lanesOf returns the handle of a list with an entry for each lane.
func (s *session) lanesOf(v *view, entry func(lane int) protocol.Variable) int {
	return s.children.add(func(a protocol.VariablesArguments) (list []protocol.Variable) {
		for lane, to := window(a.Start, a.Count, uint64(v.lanes)); lane < to; lane++ {
			described := entry(int(lane))
			described.Name = v.laneName(int(lane))
			list = append(list, described)
		}
		return list
	})
}

// partsOf returns the handle of some of a quantity's parts. Whole is its object in some lane.
func (s *session) partsOf(q quantity, whole inspect.Object, first, count uint64) int {
	return s.children.add(func(a protocol.VariablesArguments) (list []protocol.Variable) {
		if a.Filter != "" && (a.Filter == "indexed") != (whole.Kind() == inspect.KindArray) {
			return nil
		}
		from, to := window(a.Start, a.Count, count)
		step := uint64(1)
		for to > from && (to-from-1)/step >= pageParts {
			step *= pageParts
		}
		for i, left := first+from, to-from; left > 0; {
			n := min(step, left)
			if step == 1 {
				list = append(list, s.describe(q.part(whole, i)))
			} else {
				name := fmt.Sprintf("[%s..%d]", padded(i, first+to-1), i+n-1)
				list = append(list, protocol.Variable{Name: name, VariablesReference: s.partsOf(q, whole, i, n)})
			}
			i, left = i+n, left-n
		}
		return list
	})
}

func (q quantity) part(whole inspect.Object, i uint64) quantity {
	part := q
	part.name = whole.Part(i).Name
	switch {
	case part.name == "" || part.name[0] == '<': // a member with no name, or a base class
		part.name, part.path = cmp.Or(part.name, fmt.Sprintf("<member %d>", i)), ""
	case q.path == "" || q.path[0] == '*': // a path has no parentheses to bind a star with
		part.path = ""
	case part.name[0] == '[':
		part.path += part.name
	default:
		part.path += "." + part.name
	}
	part.in = func(lane int) (inspect.Object, error) {
		o, err := q.in(lane)
		return o.Part(i), err
	}
	return part
}

// describeRegister shows a register in one lane, or in all for anyLane.
func (s *session) describeRegister(f *frame, r inspect.Register, lane int) protocol.Variable {
	described := protocol.Variable{Name: r.Name, EvaluateName: "$" + r.Name}
	switch {
	case !r.PerLane:
		described.Value = f.registerText(r, f.view.firstLane())
	case lane != anyLane:
		described.Value = f.registerText(r, lane)
		described.EvaluateName += fmt.Sprintf("@%d", lane)
	default:
		described.Value, _ = f.view.glance(func(lane int) string { return f.registerText(r, lane) })
		described.VariablesReference = s.lanesOf(f.view, func(lane int) protocol.Variable { return s.describeRegister(f, r, lane) })
	}
	return described
}

// predicate matches the names of NVIDIA's predicates, for each of which a state has a word.
var predicate = lazy.Regexp(`^u?p\d$`)

// registerText spells a register in hexadecimal: as one number or, if it is wider, as words from the lowest up.
func (f *frame) registerText(r inspect.Register, lane int) string {
	if r.Name == "pc" {
		return fmt.Sprintf("%#x", f.PC)
	}
	data, offset := make([]byte, r.Bytes), 0
	if r.PerLane {
		offset = lane * r.Bytes
	}
	if f.caller {
		if f.ReadRegister(r.Name, lane, data) != nil {
			return unavailable(errors.New("a callee may have changed it"))
		}
	} else if offset < 0 || !f.view.registers.ReadRegister(r.Name, offset, data) {
		return unavailable(errors.New("it is not known at this instruction"))
	}
	// Lanes that have diverged share one mask, which is that of the ones that ran last.
	if r.Name == "exec" && f.view.Trace != nil && !f.view.hasNoLanes() && lane/8 < len(data) && data[lane/8]>>(lane%8)&1 == 0 {
		return unavailable(errors.New("other lanes were running"))
	}
	if predicate().MatchString(r.Name) {
		return strconv.FormatBool(data[0]&1 != 0)
	}
	wordBytes := 8
	if r.Bytes > wordBytes {
		wordBytes = 4
	}
	var words []string
	for word := range slices.Chunk(data, wordBytes) {
		slices.Reverse(word)
		words = append(words, fmt.Sprintf("%#x", word))
	}
	return strings.Join(words, " ")
}
