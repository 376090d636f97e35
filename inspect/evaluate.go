package inspect

import (
	"cmp"
	"debug/dwarf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/eval"
	"github.com/dwarfgen/dwarfgen/internal/expr"
	"github.com/dwarfgen/dwarfgen/internal/isa/amdgpu"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/target"
)

// maxEvaluationSteps bounds one call of Evaluate. An operator is one step, and
// a value, for the memory that it takes, is valueSteps.
const (
	maxEvaluationSteps = 64 << 20
	valueSteps         = 32
)

// State gives a stopped wave's registers and memory. Each method fills into
// and returns true, or returns false if any of the bytes is not known.
type State interface {
	// ReadRegister reads from a byte offset in a register, which is named as
	// its vendor's disassembler does, in lower case. Where each lane has a copy,
	// the copies lie side by side: lane i of AMD's v5 or NVIDIA's R5 is at 4*i.
	ReadRegister(name string, offset int, into []byte) bool
	// ReadMemory reads memory as a lane sees it. Spaces that the target does not
	// tell apart from global memory are asked for as [target.Global].
	ReadMemory(space target.Space, lane int, address uint64, into []byte) bool
}

// Wave is a stopped wave, warp or thread.
type Wave struct {
	State    State
	LoadBias uint64 // what was added to the file's addresses when it was loaded
	Lanes    int    // 0 leaves the count to the file
	// AddressMask, if not 0, makes pointers print with their space's tag.
	AddressMask target.AddressMask
}

// Evaluation holds the variables in scope at a place.
type Evaluation struct {
	Lanes   []int            // those that each variable has a value for
	Frames  []EvaluatedFrame // innermost first
	Globals []Variable       // those that have a location
	// Incomplete says why there may be callers beyond Frames. It is nil for a
	// whole stack, and where real calls are not followed.
	Incomplete error
}

// EvaluatedFrame is a frame and its variables: the function's own, then those
// of each block around the place, from the outside in.
type EvaluatedFrame struct {
	Frame
	Variables []Variable
	Call
}

// Variable is a variable or a parameter, with its values.
type Variable struct {
	Name, Type string
	Parameter  bool
	// Values has one value for each of [Evaluation.Lanes]. With no lanes it has
	// one, which is unavailable if it depends on the lane.
	Values []Value
}

// Evaluate reads the variables that are in scope at a place, for each of the
// given lanes. A value that cannot be read is no error: it says why itself. The
// frames are the inline chain; [Stopped] follows real calls too.
func (f *File) Evaluate(at Place, wave Wave, lanes ...int) (*Evaluation, error) {
	e, err := f.newEvaluator(at, wave, f.Target())
	if err != nil {
		return nil, err
	}
	if err := checkLanes(lanes, e.Lanes); err != nil {
		return nil, err
	}
	return evaluate(&Stack{Frames: e.inlineChain()}, lanes)
}

// evaluator holds what all variables in one real call share.
type evaluator struct {
	Wave
	file    *File
	program *model.Program
	target  target.Target
	spec    *arch.Spec
	at      Place
	vendor  arch.Wave
	budget  *limit.Budget
	types   *typeReader

	inPrologue func() bool
	frameGone  func() bool
	rules      func() (*eval.Frame, error) // of .debug_frame
	cfas       map[int]laneCFA
	amdSlots   map[amdgpu.Slot]uint64 // kept like cfas, and for the same reason

	// A caller's registers are found through its callee, and are not known if
	// that is nil. Only some lanes may be in the call; nil means all.
	isCaller bool
	callee   *evaluator
	lanes    []int
	// left is set if the lanes were at the place once, and have returned since.
	left bool
}

func (f *File) newEvaluator(at Place, wave Wave, t target.Target) (*evaluator, error) {
	if wave.State == nil {
		return nil, errors.New("the wave has no state")
	}
	if faults := f.program.LoadVariables(); len(faults) > 0 {
		return nil, faults[0]
	}
	e := &evaluator{
		Wave: wave, file: f, program: f.program, target: t, spec: arch.Ref(t).Spec(), at: at,
		budget: eval.NewBudget(maxEvaluationSteps), cfas: map[int]laneCFA{},
	}
	built := e.builtLanes()
	if wave.Lanes != 0 && built != 0 && wave.Lanes != built {
		return nil, fmt.Errorf("the wave has %d lanes, but the code at %s runs %d", wave.Lanes, at, built)
	}
	if e.Lanes = cmp.Or(wave.Lanes, built); e.Lanes < 0 || e.Lanes > maxLanes {
		return nil, fmt.Errorf("%w: a wave of %d lanes; the most is %d", ErrLimit, e.Lanes, maxLanes)
	}
	e.inPrologue = sync.OnceValue(e.precedesPrologueEnd)
	e.frameGone = sync.OnceValue(e.inEpilogue)
	e.rules = sync.OnceValues(e.findRules)
	e.types = newTypeReader(f.program, e.budget)
	e.vendor = arch.Wave{Processor: arch.Ref(t).Processor(), Lanes: e.Lanes, Register: registersOf(wave.State), Memory: e.readMemory}
	return e, nil
}

// builtLanes returns the lane count that the code was built for, or 0.
func (e *evaluator) builtLanes() int {
	lanes := arch.Ref(e.target).Processor().Lanes
	if s := e.program.ScopeAt(e.at.pc); s != nil && e.at.valid {
		lanes = cmp.Or(s.Lanes, lanes)
	}
	if d := e.spec.Container.Descriptor; lanes == 0 && d.Lanes != nil {
		if descriptor := e.symbolBytes(e.at.Kernel + d.Suffix); len(descriptor) == int(d.Size) {
			return d.Lanes(descriptor)
		}
	}
	return lanes
}

func (e *evaluator) symbolBytes(name string) []byte {
	for _, s := range e.program.Image.Symbols {
		if s.Name == name && s.Home != nil {
			c := cursor.At(s.Home.Data, s.PC-s.Home.Base)
			return c.Bytes(s.Size)
		}
	}
	return nil
}

// precedesPrologueEnd needs a scope at the place. It is false in a function
// that marks no end of its prologue.
func (e *evaluator) precedesPrologueEnd() bool {
	for sequence, i := range e.program.RowsIn(e.program.ScopeAt(e.at.pc).Function.Code.Bounds()) {
		if row := sequence.Rows[i]; row.PrologueEnd {
			return e.at.pc < row.PC
		}
	}
	return false
}

// registersOf reads scalar registers of 64 or 32 bits.
func registersOf(s State) target.Registers {
	return func(name string) (uint64, bool) {
		var long, short [8]byte
		if s.ReadRegister(name, 0, long[:]) {
			return cursor.Uint(long[:]), true
		}
		known := s.ReadRegister(name, 0, short[:wordBytes])
		return cursor.Uint(short[:]), known
	}
}

// readMemory takes a generic address that is not known as such for a global
// one: the two agree outside the windows onto shared and private memory.
func (e *evaluator) readMemory(a arch.Access, into []byte) bool {
	return e.State.ReadMemory(target.Space(a.Space), a.Lane, a.Address, into) ||
		a.Space == arch.SpaceGeneric && e.State.ReadMemory(target.Global, a.Lane, a.Address, into)
}

// checkLanes takes a count of 0 for one that is not known.
func checkLanes(lanes []int, count int) error {
	for _, lane := range lanes {
		if count = cmp.Or(count, maxLanes); lane < 0 || lane >= count {
			return fmt.Errorf("lane %d %w: the wave has lanes 0 to %d", lane, ErrNotFound, count-1)
		}
	}
	return nil
}

// inlineChain returns the frames at the evaluator's place.
func (e *evaluator) inlineChain() []*StackFrame {
	if !e.at.valid {
		return nil
	}
	shown := e.at
	if e.isCaller { // it is evaluated a byte before its return address
		shown.Offset, shown.Address = shown.Offset+1, shown.Address+1
	}
	chain := e.program.AppendFrames(nil, e.at.pc)
	frames := make([]*StackFrame, len(chain))
	for i, from := range chain {
		call := Call{Binary: e.file, Place: shown, PC: shown.Address + e.LoadBias, Inlined: i < len(chain)-1, source: from}
		frames[i] = &StackFrame{Frame: frameOf(from), Call: call, values: e}
	}
	return frames
}

// evaluate reads all of a stack's variables, within one budget.
func evaluate(stack *Stack, lanes []int) (*Evaluation, error) {
	result := &Evaluation{Lanes: slices.Clone(lanes), Incomplete: stack.Incomplete}
	hasGlobals := false
	for _, f := range stack.Frames {
		frame := EvaluatedFrame{Frame: f.Frame, Call: f.Call}
		if e := f.values; e != nil {
			frame.Variables = readVariables(f.objects(inScope(f.values.spec, f.source.Scope)), lanes)
			if !hasGlobals && f.source.Scope != nil {
				hasGlobals, result.Globals = true, readVariables(f.objects(e.globals()), lanes)
			}
			if e.budget.Exhausted() {
				return nil, fmt.Errorf("%w: the variables at %s take more than %d steps to evaluate; ask for fewer lanes", ErrLimit, e.at, maxEvaluationSteps)
			}
		}
		result.Frames = append(result.Frames, frame)
	}
	return result, nil
}

// inScope lists the variables of the frame whose innermost scope is s.
func inScope(spec *arch.Spec, s *model.Scope) []*model.Variable {
	if s == nil {
		return nil
	}
	if s == s.Frame {
		return ownVariables(spec, s)
	}
	return slices.Concat(inScope(spec, s.Parent), s.Variables)
}

// ownVariables lists a function's variables, each with its location.
func ownVariables(spec *arch.Spec, s *model.Scope) []*model.Variable {
	if !spec.Evaluation.SharedInEmptyCall {
		return s.Variables
	}
	stray := map[dwarf.Offset]*model.Variable{}
	for _, child := range s.Children {
		if child.Kind != model.InlinedCall || len(child.Ranges) > 0 || child.Origin != s.Origin {
			continue
		}
		for _, v := range child.Variables {
			if len(v.Locations) > 0 && v.Locations[0].Everywhere && v.AddressClass != 0 {
				stray[v.Origin] = v
			}
		}
	}
	variables := slices.Clone(s.Variables)
	for i, v := range variables {
		if v.Omitted && stray[v.Origin] != nil {
			variables[i] = stray[v.Origin]
		}
	}
	return variables
}

// globals leaves out those of other kernels' units, whose addresses in shared
// memory mean something else here.
func (e *evaluator) globals() []*model.Variable {
	s := e.program.ScopeAt(e.at.pc)
	var globals []*model.Variable
	for _, u := range e.program.Units {
		if s == nil || u != s.Unit && len(u.Ranges) > 0 {
			continue
		}
		for _, v := range u.Variables {
			if len(v.Locations) > 0 || v.Const != nil {
				globals = append(globals, v)
			}
		}
	}
	return globals
}

func readVariables(objects []Object, lanes []int) []Variable {
	var variables []Variable
	for _, o := range objects {
		if o.in.budget.Exhausted() {
			break
		}
		variables = append(variables, Variable{o.Name, o.Type, o.Parameter, o.values(lanes, maxValueParts)})
		o.in.charge(len(o.Name) + len(o.Type) + valueSteps*len(lanes))
	}
	return variables
}

// charge spends steps whose lack is noticed later.
func (e *evaluator) charge(steps int) { _ = e.budget.Spend(steps) }

// expressionOf returns the expression that locates v here.
func (e *evaluator) expressionOf(v *model.Variable, t *valueType) (expr.Expression, error) {
	code := v.Locations.At(e.at.pc)
	if len(code) == 0 && v.Const != nil {
		constant := expr.Make(expr.ImplicitValue)
		constant.Block = constantBytes(v, t)
		return expr.Expression{constant}, nil
	}
	if len(code) == 0 {
		return nil, ErrOptimisedOut
	}
	location, err := e.decode(code, v.Unit)
	if repair := e.spec.Evaluation.Repair; err == nil && repair != nil {
		return repair(location, v.Unit.Producer, &e.vendor)
	}
	return location, err
}

func (e *evaluator) decode(code []byte, u *model.Unit) (expr.Expression, error) {
	if err := e.budget.Spend(len(code)); err != nil {
		return nil, err
	}
	return expr.Decode(code, e.program.Format(u))
}

func constantBytes(v *model.Variable, t *valueType) []byte {
	switch c := v.Const.Val.(type) {
	case []byte:
		return c
	case string:
		return append([]byte(c), 0)
	case int64:
		var high uint64 // for 128-bit integers
		if c < 0 && t.signed {
			high = ^high
		}
		return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, uint64(c)), high)
	}
	return nil
}
