package fault

import (
	"cmp"
	"encoding/binary"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/isa/sass"
	"github.com/dwarfgen/dwarfgen/target"
)

// The reasons why something of a fault is not known.
const (
	unknownProcessor = "This processor's instructions are not known, so the lanes cannot be followed back to the fault."
	unknownFlow      = "The code here has a jump that cannot be followed, so the lanes cannot be followed back to the fault."
	tooLarge         = "The dump's code is too large or too tangled for the lanes to be followed back to the fault."
	noLanes          = "The lanes that faulted have exited."
	notFollowed      = "The registers do not fit any way from the fault to where the lanes stopped."
	ranAgain         = "The lanes ran on after the fault, and may have run this instruction again, in a later turn of a loop or a later call."
	leftCall         = "The lanes ran on after the fault, and are no longer in this call."
	severalCalls     = "The lanes came here through different calls, and it is not known which of them faulted."
	someExited       = "Some lanes have exited since the fault, and may be the ones that caused it."
	maybeNotRun      = "Some lanes ran on after the fault, and it is not known whether they ran this instruction."
	overwritten      = "The registers that held the address have been overwritten, and what is left does not give it."
)

// Trapped returns the address of the trap that stopped the warp, if one did.
func (w *Warp) Trapped() (pc uint64, ok bool) {
	if !w.Broken || w.Active == 0 {
		return 0, false
	}
	pc = w.PC[w.Active.first()] - sass.Size
	return pc, w.Program.decode(pc).Op == sass.Trap
}

// Fault works out what the warp did when it faulted or trapped.
func (w *Warp) Fault() *Fault {
	f := &Fault{PC: w.ErrorPC, StackOverflow: w.Cause == StackOverflow}
	s := w.stop()
	trap, trapped := w.Trapped()
	switch {
	case w.Cause == Assert:
		f.PC, f.Lanes, f.SameCall = 0, cmp.Or(w.Active&w.InDriver, w.Active), true
		f.Assertion = s.assertion(f.Lanes)
	case w.ErrorPC == 0 && trapped:
		f.PC, f.Trap = trap, !f.StackOverflow
		s.examineTrap(f)
	case w.ErrorPC == 0:
		f.Others = w.Valid
	default:
		s.examine(f)
	}
	if !w.Program.spend(0) {
		return &Fault{PC: f.PC, Trap: f.Trap, StackOverflow: f.StackOverflow, Others: w.Valid, RanOn: tooLarge}
	}
	return f
}

// examineTrap is for a warp that stopped at once.
func (s *stop) examineTrap(f *Fault) {
	f.Lanes, f.SameCall, f.Callers = s.Active, true, s.Returns(s.Active.first())
	site := s.Program.blockAt(f.PC)
	if site == nil {
		return
	}
	q := &search{stop: s, in: s.Program.decode(f.PC), callers: true}
	q.explore(s.Active, site, f.PC, new(s.writtenByOthers(s.Active)))
	if q.explained == s.Active && q.possible != 0 {
		f.Lanes, f.search = q.possible, q
		q.describeCallers(f)
	}
}

func (s *stop) examine(f *Fault) {
	in, site := s.Program.decode(f.PC), s.Program.blockAt(f.PC)
	f.Others, f.Exited, f.Access = s.Valid, s.lacksLanes(), s.accessOf(&in)
	a := in.Address
	f.StackOverflow = f.StackOverflow || s.Cause == OutOfRange && a.Space == sass.Local && a.Base == stackPointer && a.Uniform == sass.RZ
	switch {
	case !sass.Known(s.Program.sm):
		f.RanOn = unknownProcessor
	case site == nil:
		f.RanOn = unknownFlow
	default:
		if s.launch.Entry == 0 && site.graph.isKernel { // the warp is gone, but the code says whose it is
			s.kernel = s.Program.kernelAt(site.graph.section.start)
		}
		f.Callers, f.Complete = s.kernel.soleCallers(site.function, nil)
		f.RanOn = s.follow(f, &in, site)
	}
	switch {
	case f.search != nil && f.Access != nil:
		f.search.describeAccess(f)
	case f.search != nil:
		f.search.describeCallers(f)
	case f.Access != nil:
		f.Access.Unknown = f.RanOn
	}
}

// follow finds the lanes of a fault, and what they held then. It returns why some of that is not known.
func (s *stop) follow(f *Fault, in *sass.Instruction, site *block) (reason string) {
	if s.Valid == 0 {
		return noLanes
	}
	q := s.searchWithin(newWindow(s.kernel, site, f.PC, s.Cause), in)
	f.Exited = f.Exited && q.window.effects.exits
	lost := s.Valid &^ q.explained
	if q.possible == 0 {
		if f.Exited && lost == 0 {
			f.Others = 0
			return noLanes
		}
		return notFollowed
	}
	f.Lanes = q.provedLanes(f.Exited, lost)
	f.Others = q.possible&^f.Lanes | lost
	f.search = q
	switch {
	case lost != 0:
		return notFollowed
	case q.repeated != 0:
		return ranAgain
	}
	return ""
}

// provedLanes returns those that ran the instruction at the time when it faulted.
// Lanes that have exited or are lost may have run it too.
func (q *search) provedLanes(exited bool, lost Lanes) Lanes {
	switch candidates := q.possible | lost; {
	case !exited && candidates == 1<<q.possible.first():
		return candidates
	case q.repeated != 0:
		return 0 // even those that ran it once may have done so in another turn
	}
	return q.possible &^ (q.avoided | q.unsure)
}

func (s *stop) searchWithin(w *window, in *sass.Instruction) *search {
	q := &search{stop: s, window: w, in: *in, callers: true}
	if in.Address.Space != sass.NoSpace {
		q.goals = append(addressRegisters(in.Address), addressRegisters(in.SharedAddress)...)
	}
	for _, group := range s.groups() {
		pc := s.PC[group.first()]
		switch b := s.Program.blockAt(pc); {
		case b == nil || group&s.InDriver != 0:
		case !w.holds(pc):
			q.explained, q.avoided = q.explained|group, q.avoided|group
		default:
			q.explore(group, b, pc, new(s.writtenByOthers(group)))
		}
	}
	return q
}

var registerNames = func() map[string]sass.Reg {
	names := map[string]sass.Reg{}
	for r := range allRegisters.all() {
		names[strings.ToLower(r.String())] = r
	}
	return names
}()

// ReadRegister reads a register as it was just before the instruction at PC, in
// lanes that may have run that. It is false unless the value is proved.
func (f *Fault) ReadRegister(name string, offset int, into []byte) bool {
	r, known := registerNames[name]
	if !known || f.search == nil || offset < 0 {
		return false
	}
	for len(into) > 0 {
		lane := offset / wordBytes
		if r.IsUniform() && lane == 0 {
			lane = f.search.possible.first()
		} else if r.IsUniform() {
			return false
		}
		if !f.search.registers.known[r].Has(lane) {
			return false
		}
		word := binary.LittleEndian.AppendUint32(nil, f.search.registers.words[r][lane])
		count := copy(into, word[offset%wordBytes:])
		into, offset = into[count:], offset+count
	}
	return true
}

// ReadMemory reads memory that the warp cannot have stored to since the fault.
// Other warps may have, if it is global or shared.
func (f *Fault) ReadMemory(space target.Space, lane int, address uint64, into []byte) bool {
	q := f.search
	if q == nil {
		return false
	}
	at, known := location{address: address}, true
	for own, theirs := range targetSpaces {
		if theirs == space {
			at.space = own
		}
	}
	if at.space == sass.Generic {
		at, known = q.stop.resolve(address)
	}
	changed := at.space != sass.NoSpace && q.since.reach(at, len(into), lane) || at.space == sass.Local && !q.possible.Has(lane)
	return known && !changed && q.stop.ReadMemory(space, lane, address, into)
}
