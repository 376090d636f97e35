package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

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
	Target target.Target
	Place  Place
	// Active lists the lanes that were executing. It is nil, not empty, if the
	// snapshot has no execution mask.
	Active []int
	// Notes are sentences about what is uncertain.
	Notes []string
}

// Explain works out from a snapshot why and where its wave stopped, and
// evaluates the variables in scope there. A PC outside the file's code is no
// error: the explanation then has a note and no frames.
func (f *File) Explain(s *Snapshot, options ExplainOptions) (*Explanation, error) {
	t, err := f.targetOf(s)
	if err != nil {
		return nil, err
	}
	spec := arch.Ref(t).Spec()
	regions, err := untagged(spec, s.Memory, options.AddressMask)
	if err != nil {
		return nil, err
	}
	state := newSnapshotState(spec, s.Registers, regions)
	x := &Explanation{Target: t}
	if x.Stop, err = t.Stop(registersOf(state), options.Convention); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrSnapshot, err)
	}
	if x.Place, err = f.placeOf(s, x.PC, options.AddressMask); err != nil {
		return nil, err
	}
	e, err := f.newEvaluator(x.Place, Wave{state, s.LoadBias, s.Lanes, options.AddressMask}, t)
	if err != nil {
		return nil, err
	}
	lanes := x.chooseLanes(e, s)
	if len(options.Lanes) > 0 {
		lanes = options.Lanes
	}
	evaluation, err := e.evaluate(lanes)
	if err != nil {
		return nil, err
	}
	x.Evaluation = *evaluation
	x.addNotes()
	return x, nil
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

// chooseLanes fills in the active lanes and returns those to show. With no
// mask that is all that the wave or, failing that, the snapshot has.
func (x *Explanation) chooseLanes(e *evaluator, s *Snapshot) []int {
	mask, known := e.vendor.Register("exec")
	if own := e.spec.Evaluation.Mask; !known && own != "" {
		mask, known = e.vendor.Register(own)
	}
	if !known {
		return lanesIn(1<<cmp.Or(e.Lanes, s.listedLanes(e.target))-1, maxLanes)
	}
	x.Active = lanesIn(mask, cmp.Or(e.Lanes, maxLanes))
	return x.Active
}

func lanesIn(mask uint64, count int) []int {
	lanes := []int{}
	for lane := range count {
		if mask>>lane&1 != 0 {
			lanes = append(lanes, lane)
		}
	}
	return lanes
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

func (x *Explanation) addNotes() {
	note := func(format string, args ...any) { x.Notes = append(x.Notes, fmt.Sprintf(format, args...)) }
	if len(x.Frames) == 0 {
		note("The file describes no code at %#x, which is the PC less the load bias.", x.Place.Address)
	} else if x.Approximate() {
		note("Memory accesses are reported late, so the faulting instruction may lie before this line.")
	}
	if _, err := x.Target.Traps(); errors.Is(err, target.ErrNeedsProcessor) {
		note("The file names no processor, so only what holds on every generation with these registers is shown.")
	}
	if x.Unconfirmed != 0 {
		note("Also flagged, but counting only if enabled or on some processors: %v.", x.Unconfirmed)
	}
	for _, lane := range x.Lanes {
		if x.Active != nil && !slices.Contains(x.Active, lane) {
			note("Lane %d is not active: it is elsewhere in the program, and its values may be stale.", lane)
		}
	}
}
