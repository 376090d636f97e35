package inspect

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/target"
)

// ExplainOptions are the choices of [File.Explain]. The zero value is the usual one.
type ExplainOptions struct {
	// Lanes are those to evaluate. The default is the active ones.
	Lanes      []int
	Convention target.TrapConvention
	// AddressMask, if not 0, says that addresses in the snapshot may carry their
	// space's tag, and makes pointers print with theirs.
	AddressMask target.AddressMask
}

// Explanation says why and where a wave stopped, and what its variables held.
type Explanation struct {
	target.Stop
	Evaluation
	Exception string // see [Stopped]
	Target    target.Target
	Place     Place
	// Active lists the lanes that were executing. It is nil, not empty, if the
	// snapshot has no execution mask.
	Active []int
	// Others holds the stacks of lanes that are elsewhere or came through other
	// calls. If the lanes that faulted ran on before they stopped, it starts
	// with where they are now.
	Others []Evaluation
	// Notes are sentences about what is uncertain.
	Notes []string
}

// Explain works out from a snapshot why and where its wave stopped, and
// evaluates the variables there and in each caller. A PC outside the file's code is no
// error: the explanation then has a note and no frames.
func (f *File) Explain(s *Snapshot, options ExplainOptions) (*Explanation, error) {
	wave, err := f.Stopped(s, options)
	if err != nil {
		return nil, err
	}
	lanes := options.Lanes
	if len(lanes) == 0 && wave.Active() == nil {
		lanes = lanesIn(math.MaxUint64, cmp.Or(wave.Lanes, s.listedLanes(wave.Target)))
	}
	return wave.Explain(lanes...)
}

// Stopped returns the wave that a snapshot is of. It does not use the options' lanes.
func (f *File) Stopped(s *Snapshot, options ExplainOptions) (Stopped, error) {
	t, err := f.targetOf(s)
	if err != nil {
		return Stopped{}, err
	}
	spec := arch.Ref(t).Spec()
	regions, err := untagged(spec, s.Memory, options.AddressMask)
	if err != nil {
		return Stopped{}, err
	}
	state := newSnapshotState(spec, s.Registers, regions)
	stop, err := t.StopIn(f.codeWords(s, state, options.AddressMask), registersOf(state), options.Convention)
	if err != nil {
		return Stopped{}, fmt.Errorf("%w: %w", ErrSnapshot, err)
	}
	at, err := f.placeOf(s, stop.PC, options.AddressMask)
	if err != nil {
		return Stopped{}, err
	}
	e, err := f.newEvaluator(at, Wave{State: state, Lanes: s.Lanes}, t)
	if err != nil {
		return Stopped{}, err
	}
	bias := stop.PC - at.Address // the load bias, but for a PC's sign extension
	return Stopped{
		Stop: stop, Target: t, State: state, Lanes: e.Lanes, AddressMask: options.AddressMask, start: at, snapshot: true,
		Code: func(uint64) (*File, uint64, error) { return f, bias, nil },
	}, nil
}

// codeWords reads code from the snapshot, which has any planted breakpoints, or
// else from the file.
func (f *File) codeWords(s *Snapshot, state State, mask target.AddressMask) target.Code {
	return func(pc uint64) (uint32, bool) {
		word := make([]byte, wordBytes)
		known := state.ReadMemory(target.Global, 0, pc, word)
		if at, err := f.placeOf(s, pc, mask); !known && err == nil && at.valid {
			known = copy(word, f.program.Code(at.pc)) == wordBytes
		}
		return binary.LittleEndian.Uint32(word), known
	}
}

// Explain evaluates every variable of every frame in the given lanes. The
// default is the lanes that faulted or are active, and all others that have a
// PC of their own.
func (s Stopped) Explain(lanes ...int) (*Explanation, error) {
	x, stacks, err := s.Outline(lanes...)
	if err != nil {
		return nil, err
	}
	for i, stack := range stacks {
		evaluation, err := evaluate(stack, stack.Lanes)
		switch {
		case err != nil:
			return nil, err
		case i == 0:
			x.Evaluation = *evaluation
		case len(stack.Frames) == 0:
			evaluation.Frames = []EvaluatedFrame{{Call: Call{PC: stack.PC}}}
			fallthrough
		default:
			x.Others = append(x.Others, *evaluation)
		}
	}
	if len(x.Frames) == 0 {
		x.Incomplete = nil // a note has said why
	}
	return x, nil
}

// Outline is [Stopped.Explain] before any variable is read. In place of the
// explanation's Evaluation and Others it returns their stacks, in that order.
func (s Stopped) Outline(lanes ...int) (*Explanation, []*Stack, error) {
	u, err := s.unwinder()
	if err != nil {
		return nil, nil, err
	}
	if e, _, err := u.enter(s.PC, nil, false); err == nil {
		u.Lanes, u.Target = e.Lanes, e.target
	}
	x := &Explanation{Stop: s.Stop, Exception: s.Exception, Target: u.Target, Active: u.Active()}
	faulted := x.Active
	if s.Faulted != 0 {
		faulted = lanesIn(s.Faulted, maxLanes)
	}
	if len(lanes) == 0 {
		lanes = u.defaultLanes(faulted)
	}
	stacks, err := u.stacks(lanes)
	if err != nil {
		return nil, nil, err
	}
	if s.Trace == nil {
		stacks = asOneWave(stacks, lanes)
	} else if stacks, err = x.faultFirst(u, stacks, faulted); err != nil {
		return nil, nil, err
	}
	_, x.Place, _, _ = u.locate(x.PC)
	x.addNotes(s, stacks[0])
	return x, stacks, nil
}

// defaultLanes puts the lanes that faulted first.
func (u *unwinder) defaultLanes(faulted []int) []int {
	all := lanesIn(math.MaxUint64, max(u.Lanes, 1))
	switch {
	case faulted == nil:
		return all
	case u.Trace == nil:
		return faulted
	}
	all = slices.DeleteFunc(all, func(lane int) bool { return slices.Contains(faulted, lane) })
	return slices.DeleteFunc(slices.Concat(faulted, all), func(lane int) bool { return len(u.trace(lane)) == 0 })
}

// asOneWave shows all lanes in one stack, since they share a PC: the first that
// is whole, if any is. The others follow if they have callers of their own.
func asOneWave(stacks []*Stack, lanes []int) []*Stack {
	main := stacks[max(0, slices.IndexFunc(stacks, func(s *Stack) bool { return s.Incomplete == nil }))]
	main.Lanes = lanes
	others := slices.DeleteFunc(stacks, func(s *Stack) bool {
		return s == main || len(s.Frames) == 0 || !s.Frames[len(s.Frames)-1].values.isCaller
	})
	return slices.Insert(others, 0, main)
}

// faultFirst puts in front the stack that the first faulting lane had at the fault.
func (x *Explanation) faultFirst(u *unwinder, stacks []*Stack, faulted []int) ([]*Stack, error) {
	at := slices.IndexFunc(stacks, func(s *Stack) bool {
		return len(s.Lanes) == 0 || slices.ContainsFunc(s.Lanes, func(lane int) bool { return slices.Contains(faulted, lane) })
	})
	if at < 0 {
		if x.Exception != "" {
			x.note("Other lanes of this wave have the exception: %s at %#x.", x.Exception, x.PC)
		}
		x.Stop, x.Exception = target.Stop{PC: stacks[0].PC}, ""
		return stacks, nil
	}
	now := stacks[at]
	stacks = slices.Insert(slices.Delete(stacks, at, at+1), 0, now)
	then, err := u.atFault(now)
	if err != nil || then == now {
		return stacks, err
	}
	x.note("The lanes ran on to %#x before they stopped. Values are as they were there.", now.PC)
	return slices.Insert(stacks, 0, then), nil
}

func (f *File) targetOf(s *Snapshot) (target.Target, error) {
	own := f.Target()
	switch {
	case s.Target == (target.Target{}):
		return own, nil
	case s.Target.String() != own.String():
		return own, fmt.Errorf("%w: it is of a wave on %s, and the file is for %s", ErrSnapshot, s.Target, own)
	case s.Target.Processor() == "":
		return own, nil
	}
	return s.Target, nil
}

// untagged takes the tags off regions' addresses. A region in the default
// space moves to the one that its tag names.
func untagged(spec *arch.Spec, regions []Region, mask target.AddressMask) ([]Region, error) {
	if mask == 0 {
		return regions, nil
	}
	var result []Region
	for _, r := range regions {
		id, address := mask.Unpack(r.Address)
		space, known := spec.MemoryOfNumber(id)
		switch {
		case id == 0:
			// Whether such an address was tagged cannot be seen, so both readings count.
			result = append(result, r)
			if address == r.Address {
				continue
			}
		case !known || r.Space != target.DefaultSpace && spec.MemoryOf(arch.Space(r.Space)) != space:
			return nil, fmt.Errorf("%w: the address %#x of %s memory is tagged with space %d", ErrSnapshot, r.Address, r.Space, id)
		default:
			r.Space = target.Space(space)
		}
		r.Address = address
		result = append(result, r)
	}
	return result, nil
}

func (f *File) placeOf(s *Snapshot, pc uint64, mask target.AddressMask) (Place, error) {
	if mask != 0 {
		id, address := mask.Unpack(pc)
		if id != 0 {
			return Place{}, fmt.Errorf("%w: the PC %#x is tagged with space %d, which holds no code", ErrSnapshot, pc, id)
		}
		if s.LoadBias&^uint64(mask) != 0 { // the bias is sign-extended, so the PC is too
			pc = address
		}
	}
	address := pc - s.LoadBias
	if s.Kernel == "" {
		at, err := f.At(address)
		if errors.Is(err, ErrAmbiguous) {
			err = fmt.Errorf(`address %#x is %w: the file's kernels share addresses, so the snapshot needs "kernel"`, address, ErrAmbiguous)
		}
		return at, err
	}
	start, err := f.In(s.Kernel, 0)
	if err != nil {
		return Place{}, err
	}
	return f.In(s.Kernel, address-start.Address)
}

// listedLanes returns the most lanes that a vector register has, and at least 1.
func (s *Snapshot) listedLanes(t target.Target) int {
	lanes := 1
	for name, data := range s.Registers {
		if shape, err := registerNamed(t, name); err == nil && shape.copies > 1 {
			lanes = max(lanes, min(len(data)/shape.bytes, maxLanes))
		}
	}
	return lanes
}

func (x *Explanation) note(format string, args ...any) {
	x.Notes = append(x.Notes, fmt.Sprintf(format, args...))
}

func (x *Explanation) addNotes(s Stopped, main *Stack) {
	if len(main.Frames) == 0 {
		x.note("%s.", sentence(main.Incomplete))
	} else if x.Approximate() {
		x.note("Memory accesses are reported late, so the faulting instruction may lie before this line.")
	}
	if _, err := x.Target.Traps(); errors.Is(err, target.ErrNeedsProcessor) && s.snapshot {
		x.note("The file names no processor, so only what holds on every generation with these registers is shown.")
	}
	if x.Unconfirmed != 0 {
		x.note("Also flagged, but counting only if enabled or on some processors: %v.", x.Unconfirmed)
	}
	for _, lane := range main.Lanes {
		if s.Trace == nil && x.Active != nil && !slices.Contains(x.Active, lane) {
			x.note("Lane %d is not active: it is elsewhere in the program, and its values may be stale.", lane)
		}
	}
}

// sentence starts a reason with a capital letter, unless it starts with a name.
func sentence(reason error) string {
	if rest, ok := strings.CutPrefix(reason.Error(), "the "); ok {
		return "The " + rest
	}
	return "The code cannot be read: " + reason.Error()
}
