// Package wave unwinds a stopped wave and evaluates its variables.
//
// Each real call in a stack has an evaluator, which reads registers through its
// callee's call frame rules. The innermost one reads the wave itself.
package wave

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/dwarfgen/dwarfgen/inspect/internal/image"
	"github.com/dwarfgen/dwarfgen/inspect/internal/lookup"
	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/inspect/internal/value"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/callframe"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/eval"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/target"
)

const (
	// maxEvaluationSteps bounds the work on one wave, or on one request for its values.
	maxEvaluationSteps = 64 << 20
	// MaxLanes is the widest wave: an execution mask is one 64-bit number.
	MaxLanes = 64
	// WordBytes is the size of most registers.
	WordBytes = 4
)

// Binary is a program with the tables that stopped waves need of it. Each is read on first use.
type Binary struct {
	*lookup.Index
	callFrames   func() *callframe.Table
	ehFrames     func() *callframe.Table
	kernelLanes  func() int
	ptxRegisters func() (ptxRegisters, error)
	flows        sync.Map // from a cubin function's *image.Symbol to its *flow
	prologues    sync.Map // from a function's *model.Scope to its model.Prologue
}

// NewBinary returns a program as a Binary.
func NewBinary(p *model.Program) *Binary {
	return &Binary{
		Index:      lookup.New(p),
		callFrames: sync.OnceValue(func() *callframe.Table { return callframe.Read(p.Sections.Frame, p.Image.WordSize()) }),
		ehFrames: sync.OnceValue(func() *callframe.Table {
			s := cmp.Or(p.Image.EHFrame(), new(image.Section))
			return callframe.ReadEH(s.Data, s.Base, p.Image.WordSize())
		}),
		kernelLanes:  sync.OnceValue(func() int { return commonLanes(p) }),
		ptxRegisters: sync.OnceValues(func() (ptxRegisters, error) { return readPTXRegisters(p.Image) }),
	}
}

// Prologue says where a function's body starts.
func (b *Binary) Prologue(function *model.Scope) model.Prologue {
	found, known := b.prologues.Load(function)
	if !known {
		found, _ = b.prologues.LoadOrStore(function, b.Program.PrologueOf(function.Code.Bounds()))
	}
	return found.(model.Prologue)
}

// State is inspect.State, which explains the methods.
type State interface {
	ReadRegister(name string, offset int, into []byte) bool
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

// InlineChain returns the frames at a place as a stack. It follows no real call.
func (b *Binary) InlineChain(at lookup.Place, wave Wave, lanes []int) (*Stack, error) {
	e, err := b.newEvaluator(at, wave, b.Program.Target)
	if err != nil {
		return nil, err
	}
	return &Stack{Lanes: slices.Clone(lanes), Frames: e.inlineChain()}, checkLanes(lanes, e.Lanes)
}

// Lanes returns how many lanes the code at a place runs, or 0 if neither the
// file nor the wave says. It is an error if they disagree.
func (b *Binary) Lanes(at lookup.Place, wave Wave, t target.Target) (int, error) {
	e, err := b.newEvaluator(at, wave, t)
	if err != nil {
		return 0, err
	}
	return e.Lanes, nil
}

// evaluator holds what all variables in one real call share.
type evaluator struct {
	Wave
	binary  *Binary
	program *model.Program
	target  target.Target
	spec    *arch.Spec
	at      lookup.Place
	vendor  arch.Wave
	budget  *limit.Budget
	types   *value.Types

	frameGone func() bool
	rules     func() (*eval.Frame, error) // of .debug_frame
	cfas      map[int]laneCFA
	amdCode   amdCode

	// A caller's registers are found through its callee, and are not known if
	// that is nil. Only some lanes may be in the call; nil means all.
	isCaller bool
	callee   *evaluator
	lanes    []int
}

func (b *Binary) newEvaluator(at lookup.Place, wave Wave, t target.Target) (*evaluator, error) {
	if wave.State == nil {
		return nil, errors.New("the wave has no state")
	}
	if faults := b.Program.LoadVariables(); len(faults) > 0 {
		return nil, faults[0]
	}
	e := &evaluator{
		Wave: wave, binary: b, program: b.Program, target: t, spec: arch.Ref(t).Spec(), at: at,
		budget: eval.NewBudget(maxEvaluationSteps), cfas: map[int]laneCFA{},
	}
	built := e.builtLanes()
	if wave.Lanes != 0 && built != 0 && wave.Lanes != built {
		return nil, fmt.Errorf("the wave has %d lanes, but the code at %s runs %d", wave.Lanes, at, built)
	}
	e.Lanes = cmp.Or(wave.Lanes, built)
	if e.Lanes < 0 || e.Lanes > MaxLanes {
		return nil, fmt.Errorf("%w: a wave of %d lanes; the most is %d", limit.Err, e.Lanes, MaxLanes)
	}
	e.frameGone = sync.OnceValue(e.inEpilogue)
	e.rules = sync.OnceValues(e.findRules)
	e.types = value.NewTypes(b.Program, e.budget)
	e.vendor = arch.Wave{Spec: e.spec, Processor: arch.Ref(t).Processor(), Lanes: e.Lanes, Register: RegistersOf(wave.State), Memory: e.readMemory}
	return e, nil
}

// builtLanes returns the lane count that the code was built for, or 0.
func (e *evaluator) builtLanes() int {
	lanes := arch.Ref(e.target).Processor().Lanes
	if s := e.program.ScopeAt(e.at.PC); s != nil && e.at.HasPC {
		lanes = cmp.Or(s.Lanes, lanes)
	}
	if d := e.spec.Container.Descriptor; lanes == 0 && d.Lanes != nil {
		if descriptor := e.symbolBytes(e.at.Kernel + d.Suffix); len(descriptor) == int(d.Size) {
			return d.Lanes(descriptor)
		}
		return e.binary.kernelLanes() // a function runs as many as the kernel that calls it
	}
	return lanes
}

// commonLanes returns the lane count that the descriptors of all a program's kernels give, or 0.
func commonLanes(p *model.Program) (lanes int) {
	d := p.Spec().Container.Descriptor
	for _, s := range p.Image.Symbols {
		if !strings.HasSuffix(s.Name, d.Suffix) || s.Size != d.Size {
			continue
		}
		descriptor := bytesOf(&s)
		if len(descriptor) != int(d.Size) || lanes != 0 && lanes != d.Lanes(descriptor) {
			return 0
		}
		lanes = d.Lanes(descriptor)
	}
	return lanes
}

func bytesOf(s *image.Symbol) []byte {
	if s.Home == nil {
		return nil
	}
	c := cursor.At(s.Home.Data, s.PC-s.Home.Base)
	return c.Bytes(s.Size)
}

func (e *evaluator) symbolBytes(name string) []byte {
	for _, s := range e.program.Image.Symbols {
		if s.Name == name && s.Home != nil {
			return bytesOf(&s)
		}
	}
	return nil
}

// RegistersOf reads scalar registers of 64 or 32 bits.
func RegistersOf(s State) target.Registers {
	return func(name string) (uint64, bool) {
		var long, short [8]byte
		if s.ReadRegister(name, 0, long[:]) {
			return cursor.Uint(long[:]), true
		}
		known := s.ReadRegister(name, 0, short[:WordBytes])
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
	count = cmp.Or(count, MaxLanes)
	for _, lane := range lanes {
		if lane < 0 || lane >= count {
			return fmt.Errorf("lane %d %w: the wave has lanes 0 to %d", lane, lookup.ErrNotFound, count-1)
		}
	}
	return nil
}

// inlineChain returns the frames at the evaluator's place.
func (e *evaluator) inlineChain() []*Frame {
	if !e.at.HasPC {
		return nil
	}
	shown := e.at
	if e.isCaller { // it is evaluated a byte before its return address
		shown.Offset, shown.Address = shown.Offset+1, shown.Address+1
	}
	chain := e.program.AppendFrames(nil, e.at.PC)
	frames := make([]*Frame, len(chain))
	for i, from := range chain {
		frames[i] = &Frame{Source: from, Binary: e.binary, Place: shown, PC: shown.Address + e.LoadBias, Inlined: i < len(chain)-1, values: e}
	}
	return frames
}

// charge spends steps whose lack is noticed later.
func (e *evaluator) charge(steps int) { _ = e.budget.Spend(steps) }
