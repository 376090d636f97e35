package snapshot

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/dwarfgen/dwarfgen/inspect/internal/lookup"
	"github.com/dwarfgen/dwarfgen/inspect/internal/wave"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/target"
)

// Stopped works out from a snapshot's registers why and where its wave stopped in a binary.
func Stopped(b *wave.Binary, s *Snapshot, convention target.TrapConvention, mask target.AddressMask) (wave.Stopped, error) {
	t, err := s.targetFor(b)
	if err != nil {
		return wave.Stopped{}, err
	}
	spec := arch.Ref(t).Spec()
	regions, err := untagged(spec, s.Memory, mask)
	if err != nil {
		return wave.Stopped{}, err
	}
	state := newState(spec, s.Registers, regions)
	stop, err := t.StopIn(s.codeWords(b, state, mask), wave.RegistersOf(state), convention)
	if err != nil {
		return wave.Stopped{}, fmt.Errorf("%w: %w", Err, err)
	}
	at, err := s.placeOf(b, stop.PC, mask)
	if err != nil {
		return wave.Stopped{}, err
	}
	bias := stop.PC - at.Address // the load bias, but for a PC's sign extension
	w := wave.Stopped{
		Stop: stop, Target: t, State: state, Kernel: s.Kernel, AddressMask: mask,
		Code: func(uint64) (*wave.Binary, uint64, error) { return b, bias, nil },
	}
	if _, err := t.Traps(); errors.Is(err, target.ErrNeedsProcessor) {
		w.Notes = []string{"The file names no processor, so only what holds on every generation with these registers is shown."}
	}
	w.Lanes, err = b.Lanes(at, wave.Wave{State: state, Lanes: s.Lanes}, t)
	return w, err
}

// codeWords reads code from the snapshot, which has any planted breakpoints, or
// else from the file.
func (s *Snapshot) codeWords(b *wave.Binary, state wave.State, mask target.AddressMask) target.Code {
	return func(pc uint64) (uint32, bool) {
		word := make([]byte, wave.WordBytes)
		known := state.ReadMemory(target.Global, 0, pc, word)
		if at, err := s.placeOf(b, pc, mask); !known && err == nil && at.HasPC {
			known = copy(word, b.Program.Code(at.PC)) == wave.WordBytes
		}
		return binary.LittleEndian.Uint32(word), known
	}
}

func (s *Snapshot) targetFor(b *wave.Binary) (target.Target, error) {
	own := b.Program.Target
	switch {
	case s.Target == (target.Target{}):
		return own, nil
	case s.Target.String() != own.String():
		return own, fmt.Errorf("%w: it is of a wave on %s, and the file is for %s", Err, s.Target, own)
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
			return nil, fmt.Errorf("%w: the address %#x of %s memory is tagged with space %d", Err, r.Address, r.Space, id)
		default:
			r.Space = target.Space(space)
		}
		r.Address = address
		result = append(result, r)
	}
	return result, nil
}

func (s *Snapshot) placeOf(b *wave.Binary, pc uint64, mask target.AddressMask) (lookup.Place, error) {
	if mask != 0 {
		id, address := mask.Unpack(pc)
		if id != 0 {
			return lookup.Place{}, fmt.Errorf("%w: the PC %#x is tagged with space %d, which holds no code", Err, pc, id)
		}
		if s.LoadBias&^uint64(mask) != 0 { // the bias is sign-extended, so the PC is too
			pc = address
		}
	}
	address := pc - s.LoadBias
	if s.Kernel == "" {
		at, err := b.At(address)
		if errors.Is(err, lookup.ErrAmbiguous) {
			err = fmt.Errorf(`address %#x is %w: the file's kernels share addresses, so the snapshot needs "kernel"`, address, lookup.ErrAmbiguous)
		}
		return at, err
	}
	start, err := b.In(s.Kernel, 0)
	if err != nil {
		return lookup.Place{}, err
	}
	return b.In(s.Kernel, address-start.Address)
}

// ListedLanes returns the most lanes that a vector register has, and at least 1.
func ListedLanes(s *Snapshot, t target.Target) int {
	lanes := 1
	for name, data := range s.Registers {
		if shape, err := wave.RegisterNamed(t, name); err == nil && shape.Copies > 1 {
			lanes = max(lanes, min(len(data)/shape.Bytes, wave.MaxLanes))
		}
	}
	return lanes
}
