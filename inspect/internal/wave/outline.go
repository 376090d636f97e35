package wave

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/inspect/internal/lookup"
	"github.com/dwarfgen/dwarfgen/target"
)

// Outline says why and where a wave stopped, before any variable is read.
type Outline struct {
	target.Stop
	Exception string
	Target    target.Target
	Place     lookup.Place
	Active    []int
	Stacks    []*Stack // the one to show first, then the others
	Notes     []string
}

// Outline unwinds the given lanes. The default is the lanes that faulted or are
// active, and all others that have a PC of their own.
func (s Stopped) Outline(lanes ...int) (*Outline, error) {
	u, err := s.unwinder()
	if err != nil {
		return nil, err
	}
	if e, _, err := u.enter(s.PC, nil, false); err == nil {
		u.Lanes, u.Target = e.Lanes, e.target
	}
	x := &Outline{Stop: s.Stop, Exception: s.Exception, Target: u.Target, Active: u.Active()}
	faulted := x.Active
	if s.Faulted != 0 {
		faulted = LanesIn(s.Faulted, MaxLanes)
	}
	asked := lanes
	if len(lanes) == 0 {
		lanes = u.defaultLanes(faulted)
	}
	stacks, err := u.stacks(lanes)
	if err != nil {
		return nil, err
	}
	if s.Trace == nil {
		stacks, faulted = asOneWave(stacks, lanes), lanes
	}
	if stacks, err = x.faultFirst(u, stacks, faulted, asked); err != nil {
		return nil, err
	}
	_, x.Place, _, _ = u.locate(x.PC)
	x.addNotes(s, stacks[0])
	x.Stacks = stacks
	return x, nil
}

// defaultLanes puts the lanes that faulted first.
func (u *unwinder) defaultLanes(faulted []int) []int {
	all := LanesIn(math.MaxUint64, max(u.Lanes, 1))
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

func (x *Outline) note(format string, args ...any) {
	x.Notes = append(x.Notes, fmt.Sprintf(format, args...))
}

func (x *Outline) addNotes(s Stopped, main *Stack) {
	if len(main.Frames) == 0 {
		x.note("%s.", sentence(main.Incomplete))
	} else if x.Approximate() {
		x.note("Memory accesses are reported late, so the faulting instruction may lie before this line.")
	}
	x.Notes = append(x.Notes, s.Notes...)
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
