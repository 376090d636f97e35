package crash

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/target"
)

// Group is dump.Group.
func Group(waves []*Wave) [][]*Wave {
	// A wave's addresses are quick to compare. Its place in the code is found once for each.
	type addresses struct {
		stop               target.Stop
		exception, process string
		kernel, function   Function
		callersAndWaits    string
	}
	var groups [][]*Wave
	byAddress, byKey := map[addresses]int{}, map[string]int{}
	for _, w := range waves {
		a := addresses{w.Stop, w.Exception, w.Process, w.Kernel, w.Function, ""}
		a.stop.PC = w.PlacePC()
		if len(w.Callers) > 0 || len(w.Waits) > 0 {
			a.callersAndWaits = spellCallersAndWaits(w, func(pc uint64) string { return fmt.Sprint(pc) })
		}
		i, known := byAddress[a]
		if !known {
			key := GroupKey(w)
			i, known = byKey[key]
			if !known {
				i, groups = len(groups), append(groups, nil)
			}
			byAddress[a], byKey[key] = i, i
		}
		groups[i] = append(groups[i], w)
	}
	slices.SortStableFunc(groups, func(a, b []*Wave) int {
		switch {
		case a[0].Faulted() == b[0].Faulted():
			return len(b) - len(a)
		case a[0].Faulted():
			return -1
		}
		return 1
	})
	return groups
}

// GroupKey is the same for the waves that [Group] puts together, in any dump.
func GroupKey(w *Wave) string {
	stop := w.Stop
	stop.PC = 0
	place := func(pc uint64) string { return placeKey(w, pc) }
	return fmt.Sprint(stop, w.Exception, place(w.PlacePC()), spellCallersAndWaits(w, place))
}

func spellCallersAndWaits(w *Wave, place func(pc uint64) string) string {
	var text strings.Builder
	for _, pc := range w.Callers {
		text.WriteString(" from " + place(pc))
	}
	for _, wait := range w.Waits {
		fmt.Fprintf(&text, " %s %d %d at %s", wait.Kind, wait.Number, wait.Threads, place(wait.PC))
	}
	return text.String()
}

// placeKey spells an address without its load address, as far as that is known. The
// line tells apart kernels of one name, of which a JIT compiler makes many.
func placeKey(w *Wave, pc uint64) string {
	if file, bias, err := w.Code(pc); err == nil {
		if at, err := file.At(pc - bias); err == nil && at.Kernel != "" {
			return fmt.Sprint(at, file.Frames(at))
		}
	}
	if f := cmp.Or(w.Function, w.Kernel); f.Name != "" {
		return fmt.Sprintf("%s%+d", f.Name, int64(pc-f.Address))
	}
	return fmt.Sprintf("%#x", pc)
}
