package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/internal/spell"
	"github.com/dwarfgen/dwarfgen/target"
)

const noteOneMoment = "A dump shows one moment, so it cannot prove that nothing moves. Compare two dumps to be sure."

// Waiting is what some lanes wait for, and where the rest of their block is.
type Waiting struct {
	dump.Wait
	Polled *dump.Polled // nil unless the wait reads a place that is known

	// Arrived and Expected count threads of one block at a barrier. Each is 0 if it is not known.
	Arrived, Expected int
	// Elsewhere has the block's threads that are not at this wait, and Exited counts those that have ended.
	Elsewhere []Threads
	Exited    int
}

// Threads is some threads of one block that are in one place.
type Threads struct {
	Headline string
	Count    int
	Waves    []int
	Threads  []int // their numbers in the block, counting along x first; none if they are not known
}

// Blocks is blocks of one kernel whose waves are in the same places.
type Blocks struct {
	Count  int
	Names  []string  // of the first few
	Places []Summary // those of the first block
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
func (n namer) waiting(w *dump.Wave, wait *dump.Wait, waves []*dump.Wave, launch *dump.Launch) *Waiting {
	result := &Waiting{Wait: *wait}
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
			own := waitOf(peer, lanes[0])
			sameBarrier := own != nil && own.Kind == dump.Barrier && wait.Kind == dump.Barrier && own.Number == wait.Number
			if sameBarrier && (wait.Number >= 0 || wait.Threads == 0) {
				result.Arrived += len(lanes)
			}
			if own == nil || own.PC != wait.PC || own.Number != wait.Number || !slices.Equal(peer.Callers, w.Callers) {
				result.add(n.headline(situationOf(peer, lanes[0]), true), peer, lanes, launch)
			}
		}
	}
	if wait.Kind == dump.Barrier && wait.Threads >= 0 {
		result.Expected = cmp.Or(wait.Threads, live)
	}
	// A workgroup at the edge of an AMD grid may be smaller than the launch says.
	if launch != nil && !isAtEdge(w, launch) {
		result.Exited = max(0, int(launch.Block[0])*int(launch.Block[1])*int(launch.Block[2])-live)
	}
	for _, t := range result.Elsewhere {
		slices.Sort(t.Threads)
	}
	slices.SortStableFunc(result.Elsewhere, func(a, b Threads) int { return slices.Compare(a.Threads, b.Threads) })
	return result
}

func isAtEdge(w *dump.Wave, launch *dump.Launch) bool {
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
		wait *dump.Wait
		pc   uint64
	}
	indexes := map[place]int{}
	for _, lane := range lanesOfWave(w) {
		p := place{wait: waitOf(w, lane)}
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

func (w *Waiting) add(headline string, wave *dump.Wave, lanes []int, launch *dump.Launch) {
	at := slices.IndexFunc(w.Elsewhere, func(t Threads) bool { return t.Headline == headline })
	if at < 0 {
		at, w.Elsewhere = len(w.Elsewhere), append(w.Elsewhere, Threads{Headline: headline})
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

func spellPolled(t target.Target, p dump.Polled) string {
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
	w, block := r.Waiting, blockName(r.Group[0])
	switch p := w.Polled; {
	case w.Arrived > 0 && w.Expected > 0:
		lines = append(lines, fmt.Sprintf("%d of %d threads have arrived, in %s", w.Arrived, w.Expected, block))
	case w.Arrived > 0:
		lines = append(lines, fmt.Sprintf("%d threads have arrived, in %s", w.Arrived, block))
	case p != nil && w.Kind == dump.MBarrier:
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

// compareBlocks sorts the blocks that run one wave's kernel into classes, the rarest
// first. It returns none if a wave has faulted, or there are no usual blocks to differ from.
func compareBlocks(like *dump.Wave, groups []placed) (blocks []Blocks) {
	const mostNames = 4
	var members [][]Summary
	var firsts []*dump.Wave
	indexes := map[uint64]int{}
	for _, group := range groups {
		for _, w := range group.waves {
			if w.Faulted() {
				return nil
			}
			if w.BlockID == 0 || w.Kernel != like.Kernel {
				continue
			}
			if _, known := indexes[w.BlockID]; !known {
				indexes[w.BlockID] = len(members)
				members, firsts = append(members, nil), append(firsts, w)
			}
			i := indexes[w.BlockID]
			members[i] = append(members[i], Summary{Headline: group.headline, Count: 1, Waves: []int{w.Number}, waits: w.Wait() != nil})
		}
	}
	classes := classify(members, true)
	if len(members) < 2 || 2*len(classes[len(classes)-1]) <= len(members) && len(classes) > 2 {
		return nil
	}
	for _, class := range classes {
		slices.SortFunc(class, func(a, b int) int { return compareIndexes(firsts[a].Block, firsts[b].Block) })
		b := Blocks{Count: len(class), Places: merge(members[class[0]])}
		for _, i := range class[:min(len(class), mostNames)] {
			b.Names = append(b.Names, blockName(firsts[i]))
		}
		blocks = append(blocks, b)
	}
	return blocks
}

func compareIndexes(a, b *dump.Index) int {
	if a == nil || b == nil {
		return trueFirst(a != nil, b != nil)
	}
	return cmp.Or(cmp.Compare(a[2], b[2]), cmp.Compare(a[1], b[1]), cmp.Compare(a[0], b[0]))
}

// blockLines says which blocks differ from the rest, and how many of the launch's are not in the dump.
func (r *Report) blockLines() (lines []string) {
	const mostClasses, mostPlaces, mostRuns = 4, 4, 4
	present := 0
	for _, b := range r.Blocks {
		present += b.Count
	}
	switch {
	case len(r.Blocks) == 0 || len(r.Blocks) == 1 && r.Waiting == nil:
		return nil
	case len(r.Blocks) == 1:
		lines = append(lines, fmt.Sprintf("all %s blocks in the dump are alike", grouped(present)))
	default:
		usual := r.Blocks[len(r.Blocks)-1]
		lines = append(lines, fmt.Sprintf("%s of the %s blocks in the dump %s like %s; these differ:",
			grouped(usual.Count), grouped(present), map[bool]string{true: "is", false: "are"}[usual.Count == 1], usual.Names[0]))
	}
	rare := r.Blocks[:len(r.Blocks)-1]
	for _, b := range rare[:min(len(rare), mostClasses)] {
		names := strings.Join(b.Names, ", ")
		if b.Count > len(b.Names) {
			names += fmt.Sprintf(" and %d more", b.Count-len(b.Names))
		}
		lines = append(lines, "    "+names+":")
		for _, s := range b.Places[:min(len(b.Places), mostPlaces)] {
			lines = append(lines, fmt.Sprintf("        %s: %s", spell.Runs("wave", s.Waves, mostRuns), s.Headline))
		}
	}
	if more := len(rare) - mostClasses; more > 0 {
		lines = append(lines, fmt.Sprintf("    and blocks of %d more kinds", more))
	}
	return lines
}

// absentBlocks returns a note if the dump has fewer blocks than a wave's launch.
func absentBlocks(w *dump.Wave, launch *dump.Launch, waves []*dump.Wave) []string {
	present := map[uint64]bool{}
	for _, other := range waves {
		if other.Kernel == w.Kernel {
			present[other.BlockID] = true
		}
	}
	if launch == nil {
		return nil
	}
	launched := float64(launch.Grid[0]) * float64(launch.Grid[1]) * float64(launch.Grid[2])
	if launched <= float64(len(present)) {
		return nil
	}
	return []string{fmt.Sprintf("The dump has %d of the launch's %.0f blocks. The others had finished, or had not yet started.", len(present), launched)}
}
