package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/dump"
)

// summary is the waves that stopped on one source line for one reason, through the same call sites.
type summary struct {
	Headline string
	Faulted  bool
	Count    int
	Waves    []int    // their numbers, rising; none where they are of several dumps
	Ranks    []string // in a job, the dumps or processes that have them
	// Example, for waves that wait on memory, says what the first of them reads.
	Example string

	waits    bool
	ofErrors bool // it counts compute-sanitizer's errors, and no waves
}

// placed is a group of waves and its headline.
type placed struct {
	waves    []*dump.Wave
	headline string
}

func (n namer) place(groups [][]*dump.Wave) []placed {
	list := make([]placed, len(groups))
	for i, group := range groups {
		list[i] = placed{group, n.headline(situationOf(group[0], -1), true)}
	}
	return list
}

func (p placed) summary() summary {
	w := p.waves[0]
	s := summary{Headline: p.headline, Faulted: w.Faulted(), Count: len(p.waves), Waves: numbersOf(p.waves), waits: w.Wait() != nil}
	if s.waits {
		if polled, known := w.Polled(*w.Wait()); known {
			s.Example = spellPolled(w.Target, polled)
		}
	}
	return s
}

// merge joins the summaries that have one headline. Those that faulted come
// first, and otherwise the larger before the smaller.
func merge(parts []summary) (summaries []summary) {
	indexes, listed := map[string]int{}, map[[2]string]bool{}
	for _, part := range parts {
		i, known := indexes[part.Headline]
		if !known {
			i = len(summaries)
			indexes[part.Headline] = i
			summaries = append(summaries, summary{Headline: part.Headline, Faulted: part.Faulted, Example: part.Example, waits: part.waits, ofErrors: part.ofErrors})
		}
		s := &summaries[i]
		s.Count, s.Waves = s.Count+part.Count, append(s.Waves, part.Waves...)
		for _, rank := range part.Ranks {
			if !listed[[2]string{part.Headline, rank}] {
				listed[[2]string{part.Headline, rank}] = true
				s.Ranks = append(s.Ranks, rank)
			}
		}
	}
	for _, s := range summaries {
		slices.Sort(s.Waves)
	}
	slices.SortStableFunc(summaries, func(a, b summary) int { return cmp.Or(trueFirst(a.Faulted, b.Faulted), b.Count-a.Count) })
	return summaries
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func summarize(groups []placed) []summary {
	parts := make([]summary, len(groups))
	for i, group := range groups {
		parts[i] = group.summary()
	}
	return merge(parts)
}

// classify sorts blocks or ranks, each given as the places of its waves, into classes that are
// alike. The rarest class comes first. Waves that run are at other places in each, so if
// no class has most of the members, it tries again with all such places taken as one.
func classify(members [][]summary, byCount bool) (classes [][]int) {
	for _, runningAlike := range []bool{false, true} {
		classes = nil
		indexes := map[string]int{}
		for i, places := range members {
			key := signature(places, byCount, runningAlike)
			if _, known := indexes[key]; !known {
				indexes[key] = len(classes)
				classes = append(classes, nil)
			}
			classes[indexes[key]] = append(classes[indexes[key]], i)
		}
		slices.SortStableFunc(classes, func(a, b []int) int { return len(a) - len(b) })
		const fewClasses = 4 // which a person can compare as they are
		if len(classes) <= fewClasses || 2*len(classes[len(classes)-1]) > len(members) {
			break
		}
	}
	return classes
}

func signature(places []summary, byCount, runningAlike bool) string {
	counts := map[string]int{}
	for _, s := range places {
		if runningAlike && !s.waits && !s.Faulted {
			s.Headline = ""
		}
		counts[s.Headline] += s.Count
	}
	var parts []string
	for headline, count := range counts {
		if byCount {
			headline += fmt.Sprint(" ", count)
		}
		parts = append(parts, "\n"+headline)
	}
	slices.Sort(parts)
	return strings.Join(parts, "")
}
