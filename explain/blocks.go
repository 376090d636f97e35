package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/spell"
)

// blockClass is blocks of one kernel whose waves are in the same places.
type blockClass struct {
	Count  int
	Names  []string  // of the first few
	Places []summary // those of the first block
}

// compareBlocks sorts the blocks that run one wave's kernel into classes, the rarest
// first. It returns none if a wave has faulted, or there are no usual blocks to differ from.
func compareBlocks(like *dump.Wave, groups []placed) (blocks []blockClass) {
	const mostNames = 4
	var members [][]summary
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
			members[i] = append(members[i], summary{Headline: group.headline, Count: 1, Waves: []int{w.Number}, waits: w.Wait() != nil})
		}
	}
	classes := classify(members, true)
	if len(members) < 2 || 2*len(classes[len(classes)-1]) <= len(members) && len(classes) > 2 {
		return nil
	}
	// Of two classes of one size, that of the wave which is shown counts as the usual one.
	if len(classes) == 2 && len(classes[0]) == len(classes[1]) && slices.Contains(classes[0], indexes[like.BlockID]) {
		slices.Reverse(classes)
	}
	for _, class := range classes {
		slices.SortFunc(class, func(a, b int) int { return compareIndexes(firsts[a].Block, firsts[b].Block) })
		b := blockClass{Count: len(class), Places: merge(members[class[0]])}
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
	for _, b := range r.blocks {
		present += b.Count
	}
	switch {
	case len(r.blocks) == 0 || len(r.blocks) == 1 && r.waiting == nil:
		return nil
	case len(r.blocks) == 1 && present == 2:
		lines = append(lines, "both blocks in the dump are alike")
	case len(r.blocks) == 1:
		lines = append(lines, fmt.Sprintf("all %s blocks in the dump are alike", grouped(present)))
	default:
		usual := r.blocks[len(r.blocks)-1]
		lines = append(lines, fmt.Sprintf("%s of the %s blocks in the dump %s like %s; these differ:",
			grouped(usual.Count), grouped(present), map[bool]string{true: "is", false: "are"}[usual.Count == 1], usual.Names[0]))
	}
	rare := r.blocks[:len(r.blocks)-1]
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
func absentBlocks(w *dump.Wave, launch *crash.Launch, waves []*dump.Wave) []string {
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
