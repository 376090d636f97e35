package dap

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	protocol "github.com/google/go-dap"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/lazy"
)

// maxExpression is in bytes. It bounds the work for an expression, which is looked up in each lane.
const maxExpression = 1024

var (
	// laneCommand is what chooses a lane in the editor's console.
	laneCommand = lazy.Regexp(`^lane\s+(\d+|any)$`)
	// operation matches an operator between two operands. That of "p->next" and the sign in "p[-1]" are none.
	operation = lazy.Regexp(`[\w\])]\s*(?:[+*/%&|^=<>!]|-[^>])`)
	// variableIndex matches an innermost index that is no number, as in "tile[p.hi]".
	variableIndex = lazy.Regexp(`\[\s*([^\s\d\[\]-](?:[^\[\]]|\[\s*-?\d\w*\s*\])*)\]`)
)

func (s *session) evaluate(a protocol.EvaluateArguments) (any, error) {
	expression := strings.TrimSpace(a.Expression)
	if len(expression) > maxExpression {
		return nil, fmt.Errorf("the expression is longer than %d bytes", maxExpression)
	}
	f, err := s.frames.get("frame", a.FrameId)
	if a.FrameId == 0 {
		f, err = s.topFrame(s.stop.wave)
	}
	if err != nil {
		return nil, err
	}
	if match := laneCommand().FindStringSubmatch(expression); match != nil && a.Context != "watch" && a.Context != "hover" {
		return s.chooseLane(f.view, match[1])
	}
	if match := memoryCommand().FindStringSubmatch(expression); match != nil {
		return s.showMemory(f, match[1], match[2])
	}
	v, err := s.watch(f, expression)
	if err != nil && operation().MatchString(expression) {
		err = fmt.Errorf("%w; there is no arithmetic, and nothing can be assigned", err)
	}
	return protocol.EvaluateResponseBody{
		Result: v.Value, Type: v.Type, VariablesReference: v.VariablesReference, IndexedVariables: v.IndexedVariables, MemoryReference: v.MemoryReference,
	}, err
}

// cutLane splits off the lane after an "@". It returns anyLane if there is none.
func cutLane(expression string, v *view) (path string, lane int, err error) {
	path, suffix, inOne := strings.Cut(expression, "@")
	lane = anyLane
	if inOne {
		lane, err = parseLane(suffix, v.lanes)
	}
	return strings.TrimSpace(path), lane, err
}

// watch shows a path, a "$register" or an index such as threadIdx, in all lanes or in the one after an "@".
func (s *session) watch(f *frame, expression string) (protocol.Variable, error) {
	path, lane, err := cutLane(expression, f.view)
	if err != nil {
		return protocol.Variable{}, err
	}
	if b, ok := f.builtinNamed(path); ok {
		return s.describeBuiltin(f.view, b, lane), nil
	}
	if name, ok := strings.CutPrefix(path, "$"); ok {
		registers := f.view.Registers()
		at := slices.IndexFunc(registers, func(r inspect.Register) bool { return strings.EqualFold(r.Name, name) })
		if at < 0 {
			return protocol.Variable{}, fmt.Errorf("register %q %w", name, inspect.ErrNotFound)
		}
		return s.describeRegister(f, registers[at], lane), nil
	}
	q := quantity{f, path, path, lane, func(lane int) (inspect.Object, error) { return f.find(path, lane) }}
	if !variableIndex().MatchString(path) {
		o, err := f.Find(path)
		if err != nil {
			return protocol.Variable{}, err
		}
		q.in = f.quantityOf(o).in
	}
	// An index may be out of bounds in some lanes. The expression is at fault only if it fails in all.
	for lane := range f.view.lanes {
		if _, err = q.in(lane); err == nil {
			return s.describe(q), nil
		}
	}
	_, err = q.in(f.view.firstLane())
	return protocol.Variable{}, err
}

// find is [inspect.StackFrame.Find] for a path whose indexes may be paths too, which it reads in a lane.
func (f *frame) find(path string, lane int) (inspect.Object, error) {
	for {
		at := variableIndex().FindStringSubmatchIndex(path)
		if at == nil {
			return f.Find(path)
		}
		index, err := f.indexIn(path[at[2]:at[3]], lane)
		if err != nil {
			return inspect.Object{}, err
		}
		path = path[:at[2]] + index + path[at[3]:]
	}
}

// indexIn spells the integer that a path has in a lane.
func (f *frame) indexIn(path string, lane int) (string, error) {
	if b, ok := f.builtinNamed(path); ok && b.axis >= 0 {
		return b.textIn(f.view, lane)
	}
	index, err := f.Find(path)
	if err != nil {
		return "", err
	}
	if kind := index.Kind(); kind != inspect.KindSigned && kind != inspect.KindUnsigned {
		return "", fmt.Errorf("the index %s is no integer", index.Name)
	}
	value := index.Read(1, lane)[0]
	if _, err := strconv.ParseInt(value.Text, 10, 64); err != nil {
		return "", fmt.Errorf("the index %s is %v", index.Name, value)
	}
	return value.Text, nil
}

func parseLane(text string, lanes int) (int, error) {
	lane, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || lane < 0 || lane >= lanes {
		return 0, fmt.Errorf("there is no lane %q: the wave has lanes 0 to %d", text, lanes-1)
	}
	return lane, nil
}

// chooseLane makes steps follow a lane, and shows its stack in the wave that is in view, where lanes have their own.
func (s *session) chooseLane(v *view, text string) (_ any, err error) {
	if s.stop.reason == "" {
		return nil, errors.New("a lane is chosen at a stop")
	}
	lane, result := anyLane, "following whichever lanes are active"
	if text != "any" {
		if lane, err = parseLane(text, v.lanes); err != nil {
			return nil, err
		}
		result = fmt.Sprintf("following lane %d", lane)
	}
	s.lane = lane
	if v.Trace != nil {
		s.halt(s.stopOf(v.wave)) // so that the editor asks for the stack again
	}
	return protocol.EvaluateResponseBody{Result: result}, nil
}
