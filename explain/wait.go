package explain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/spell"
	"github.com/dwarfgen/dwarfgen/target"
)

const noteOneMoment = "A dump shows one moment, so it cannot prove that nothing moves. Compare two dumps to be sure."

// waiting is what some lanes wait for, and where the rest of their block is.
type waiting struct {
	crash.Wait
	Polled *crash.Polled // nil unless the wait reads a place that is known

	// Arrived and Expected count threads of one block at a barrier. Each is 0 if it is not known.
	Arrived, Expected int
	// Elsewhere has the block's threads that are not at this wait, and Exited counts those that have ended.
	Elsewhere []threadGroup
	Exited    int
}

// threadGroup is some threads of one block that are in one place.
type threadGroup struct {
	Headline string
	Count    int
	Waves    []int
	Threads  []int // their numbers in the block, counting along x first; none if they are not known
}

// lanesOfWave lists the lanes that have a thread. Where threads are not known, all are taken to.
func lanesOfWave(w *dump.Wave) (lanes []int) {
	for lane := range w.Lanes {
		if _, known := w.Thread(lane); known {
			lanes = append(lanes, lane)
		}
	}
	if lanes == nil && w.Block == nil {
		return lanesOf(1<<w.Lanes - 1)
	}
	return lanes
}

// waiting describes a wait of a wave. Waves are all those of its dump.
func (n namer) waiting(w *dump.Wave, wait *crash.Wait, waves []*dump.Wave, launch *crash.Launch) *waiting {
	result := &waiting{Wait: *wait}
	if polled, known := w.Polled(*wait); known && wait.ReadsMemory() {
		result.Polled = &polled
	}
	if w.BlockID == 0 {
		return result
	}
	live := 0
	for _, peer := range waves {
		if peer.BlockID != w.BlockID {
			continue
		}
		for _, lanes := range byPlace(peer) {
			live += len(lanes)
			own := peer.WaitOf(lanes[0])
			sameBarrier := own != nil && own.Kind == crash.Barrier && wait.Kind == crash.Barrier && own.Number == wait.Number
			if sameBarrier && (wait.Number >= 0 || wait.Threads == 0) {
				result.Arrived += len(lanes)
			}
			if own == nil || own.PC != wait.PC || own.Number != wait.Number || !slices.Equal(peer.Callers, w.Callers) {
				result.add(n.headline(situationOf(peer, lanes[0]), true), peer, lanes, launch)
			}
		}
	}
	if wait.Kind == crash.Barrier && wait.Threads >= 0 {
		result.Expected = cmp.Or(wait.Threads, live)
	}
	// A workgroup at the edge of an AMD grid may be smaller than the launch says.
	if launch != nil && !isAtEdge(w, launch) {
		result.Exited = max(0, int(launch.Block[0])*int(launch.Block[1])*int(launch.Block[2])-live)
	}
	for _, t := range result.Elsewhere {
		slices.Sort(t.Threads)
	}
	slices.SortStableFunc(result.Elsewhere, func(a, b threadGroup) int { return slices.Compare(a.Threads, b.Threads) })
	return result
}

func isAtEdge(w *dump.Wave, launch *crash.Launch) bool {
	for i, count := range launch.Grid {
		if launch.Partial[i] && (w.Block == nil || w.Block[i]+1 == count) {
			return true
		}
	}
	return false
}

// byPlace divides a wave's lanes by their wait, or else by their PC.
func byPlace(w *dump.Wave) (parts [][]int) {
	type place struct {
		wait *crash.Wait
		pc   uint64
	}
	indexes := map[place]int{}
	for _, lane := range lanesOfWave(w) {
		p := place{wait: w.WaitOf(lane)}
		if p.wait == nil && w.Trace != nil {
			p.pc = append(w.Trace(lane), 0)[0]
		}
		if _, known := indexes[p]; !known {
			indexes[p] = len(parts)
			parts = append(parts, nil)
		}
		parts[indexes[p]] = append(parts[indexes[p]], lane)
	}
	return parts
}

func (w *waiting) add(headline string, wave *dump.Wave, lanes []int, launch *crash.Launch) {
	at := slices.IndexFunc(w.Elsewhere, func(t threadGroup) bool { return t.Headline == headline })
	if at < 0 {
		at, w.Elsewhere = len(w.Elsewhere), append(w.Elsewhere, threadGroup{Headline: headline})
	}
	t := &w.Elsewhere[at]
	t.Count += len(lanes)
	if !slices.Contains(t.Waves, wave.Number) {
		t.Waves = append(t.Waves, wave.Number)
	}
	for _, lane := range lanes {
		if i, known := wave.Thread(lane); known && launch != nil {
			t.Threads = append(t.Threads, int(i[0]+launch.Block[0]*(i[1]+launch.Block[1]*i[2])))
		}
	}
}

func spellPolled(t target.Target, p crash.Polled) string {
	text := fmt.Sprintf("%#x", p.Address)
	if p.Space != target.Global && p.Space != target.Generic {
		text += " of " + spaceName(t, p.Space) + " memory"
	}
	const largestDecimal = 1 << 24
	switch {
	case !p.HasValue:
		return text + ", whose value the dump lacks"
	case p.Value > largestDecimal:
		return fmt.Sprintf("%s, which holds %#x", text, p.Value)
	}
	return fmt.Sprintf("%s, which holds %d", text, p.Value)
}

func (r *Report) waitLines() (lines []string) {
	const mostPlaces, mostRuns = 8, 4
	w, block := r.waiting, blockName(r.group[0])
	switch p := w.Polled; {
	case w.Arrived > 0 && w.Expected > 0:
		lines = append(lines, fmt.Sprintf("%d of %d threads have arrived, in %s", w.Arrived, w.Expected, block))
	case w.Arrived > 0:
		lines = append(lines, fmt.Sprintf("%d threads have arrived, in %s", w.Arrived, block))
	case p != nil && w.Kind == crash.MBarrier:
		lines = append(lines, fmt.Sprintf("%s waits on the mbarrier at %s", r.who([]int{p.Lane}), spellPolled(r.Target, *p)))
	case p != nil:
		lines = append(lines, fmt.Sprintf("%s polls %s at %s", r.who([]int{p.Lane}), r.what(w.Size, target.Global), spellPolled(r.Target, *p)))
	case w.ReadsMemory():
		lines = append(lines, "the address that it reads is not known")
	}
	if w.Polled != nil && w.Polled.OthersElsewhere {
		lines = append(lines, "other lanes of the wave read other addresses")
	}
	if len(w.Elsewhere) > 0 || w.Exited > 0 {
		lines = append(lines, "the rest of "+block+":")
	}
	for _, t := range w.Elsewhere[:min(len(w.Elsewhere), mostPlaces)] {
		who := spell.Runs("wave", t.Waves, mostRuns)
		if t.Threads != nil {
			who = spell.Runs("thread", t.Threads, mostRuns) + " (" + who + ")"
		}
		lines = append(lines, fmt.Sprintf("    %s: %s", who, t.Headline))
	}
	if more := len(w.Elsewhere) - mostPlaces; more > 0 {
		lines = append(lines, fmt.Sprintf("    threads in %d more places", more))
	}
	if w.Exited > 0 {
		lines = append(lines, fmt.Sprintf("    %s: exited", spell.Counted(w.Exited, "thread")))
	}
	return lines
}

func blockName(w *dump.Wave) string {
	if w.Block == nil {
		return fmt.Sprintf("the workgroup of wave %d", w.Number)
	}
	return fmt.Sprintf("block %v", w.Block)
}
