package spirv

import (
	"cmp"
	"math"
	"slices"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
)

// A DebugValue holds until the next one for the same bits, along the paths that
// the program takes and not in the order of the module. So the values form a
// tree that follows dominance: the path from the root to an instruction lists
// what holds there, and where paths with other values meet, the slot is cleared.

// slot is some bits of one variable in one inlined call.
type slot struct {
	instance
	from, to int64
}

// instance is a variable in one inlined call.
type instance struct {
	variable *variable
	call     *call
}

// event gives a slot a value, or clears it if use is nil.
type event struct {
	use           *use
	slot          int
	word          Word
	parent, depth int32
}

type flow struct {
	*graph
	slots  int
	events []event       // 0 is the root, at which nothing holds
	runs   []eventsRange // by block
}

// eventsRange is a block's events, and the last one before them.
type eventsRange struct{ before, first, end int32 }

func (r eventsRange) upTo(end int32) int32 {
	if end == r.first {
		return r.before
	}
	return end - 1
}

func slotOf(u *use) slot {
	s := slot{instance{u.variable, u.call}, u.bitOffset, u.bitOffset + u.bits}
	if u.bits == 0 {
		s.to = math.MaxInt64
	}
	return s
}

// flowOf returns nil for a body with no DebugValue, or after an error.
func (im *Importer) flowOf(b *body) *flow {
	if b.flow != nil || !slices.ContainsFunc(b.uses, func(u *use) bool { return !u.throughout }) {
		return b.flow
	}
	f := &flow{graph: im.graphOf(b), events: []event{{}}}
	slots, overlaps := im.slotsOf(b)
	f.slots, f.runs = len(slots), make([]eventsRange, len(f.blocks))
	own, setIn := make([][]event, len(f.blocks)), make([][]int, f.slots)
	for _, u := range b.uses {
		index, _ := indexOf(b.instructions, u.in.word)
		at := f.blockAt(index)
		if u.throughout || len(f.blocks) == 0 || im.err != nil {
			continue
		}
		at = max(at, 0)
		set := func(s int, value *use) {
			own[at], setIn[s] = append(own[at], event{use: value, slot: s, word: u.in.word}), append(setIn[s], at)
		}
		s := slots[slotOf(u)]
		im.spend(u.in, 4*len(overlaps[s]))
		for _, other := range overlaps[s] {
			set(other, nil)
		}
		set(s, u)
	}
	cleared := im.clearings(b, f.graph, setIn)
	if im.err != nil {
		return nil
	}
	for _, at := range f.order {
		f.addBlock(at, cleared[at], own[at])
	}
	b.flow = f
	return f
}

// slotsOf numbers the slots, and lists for each those that share bits with it.
func (im *Importer) slotsOf(b *body) (map[slot]int, [][]int) {
	numbers, groups := map[slot]int{}, map[instance]int{}
	var byVariable [][]slot
	for _, u := range b.uses {
		s := slotOf(u)
		if _, seen := numbers[s]; seen || u.throughout {
			continue
		}
		numbers[s] = len(numbers)
		group, seen := groups[s.instance]
		if !seen {
			group, groups[s.instance], byVariable = len(byVariable), len(byVariable), append(byVariable, nil)
		}
		byVariable[group] = append(byVariable[group], s)
	}
	overlaps := make([][]int, len(numbers))
	for _, slots := range byVariable {
		slices.SortStableFunc(slots, func(a, b slot) int { return cmp.Compare(a.from, b.from) })
		for i, s := range slots {
			for j := i + 1; j < len(slots) && slots[j].from < s.to && im.spend(b.head(), 2); j++ {
				x, y := numbers[s], numbers[slots[j]]
				overlaps[x], overlaps[y] = append(overlaps[x], y), append(overlaps[y], x)
			}
		}
	}
	return numbers, overlaps
}

// clearings returns for each block the slots whose values meet there: the
// iterated dominance frontier of the blocks that set each.
func (im *Importer) clearings(b *body, g *graph, setIn [][]int) [][]event {
	cleared := make([][]event, len(g.blocks))
	visited := make([]int, len(g.blocks)) // the last slot, from 1
	for s, work := range setIn {
		for len(work) > 0 && im.err == nil {
			from := work[len(work)-1]
			if work = work[:len(work)-1]; visited[from] == s+1 {
				continue
			}
			visited[from] = s + 1
			im.spend(b.head(), 2*len(g.blocks[from].frontier))
			for _, join := range g.blocks[from].frontier {
				if n := len(cleared[join]); n == 0 || cleared[join][n-1].slot != s {
					cleared[join], work = append(cleared[join], event{slot: s}), append(work, join)
				}
			}
		}
	}
	return cleared
}

func (f *flow) addBlock(at int, cleared, own []event) {
	r := eventsRange{first: int32(len(f.events))}
	if at != 0 {
		above := f.runs[f.blocks[at].dominator]
		r.before = above.upTo(above.end)
	}
	for _, e := range slices.Concat(cleared, own) {
		e.parent = r.upTo(int32(len(f.events)))
		e.depth = f.events[e.parent].depth + 1
		f.events = append(f.events, e)
	}
	r.end = int32(len(f.events))
	f.runs[at] = r
}

// eventAt returns the last event before an instruction of the body.
func (f *flow) eventAt(b *body, index int) int32 {
	at := f.blockAt(index)
	if at < 0 {
		return 0
	}
	r := f.runs[at]
	n, _ := slices.BinarySearchFunc(f.events[r.first:r.end], b.instructions[index].word,
		func(e event, word Word) int { return cmp.Compare(e.word, word) })
	return r.upTo(r.first + int32(n))
}

// interval is a half-open range of machine code.
type interval struct{ from, to dwarfgen.Offset }

// span is machine code that came from an instruction of a body.
type span struct {
	interval
	index int
}

// sweeper walks the tree from one span to the next, so that its work follows
// the number of changes and not spans times variables.
type sweeper struct {
	*flow
	at       int32
	current  []int32 // by slot: the event that holds
	shadowed []int32 // by event: what held before it
	changed  []int   // slots, perhaps repeated
	path     []int32
}

// moveTo returns the number of steps it took.
func (s *sweeper) moveTo(goal int32) int {
	s.changed, s.path = s.changed[:0], s.path[:0]
	for down := goal; s.at != down; {
		if e := &s.events[s.at]; e.depth >= s.events[down].depth {
			s.current[e.slot], s.changed, s.at = s.shadowed[s.at], append(s.changed, e.slot), e.parent
		} else {
			s.path, down = append(s.path, down), s.events[down].parent
		}
	}
	for _, next := range slices.Backward(s.path) {
		slot := s.events[next].slot
		s.shadowed[next], s.current[slot], s.changed = s.current[slot], next, append(s.changed, slot)
	}
	s.at = goal
	return len(s.changed)
}

// lifetimes returns the machine code over which each DebugValue holds, in order.
// Code between the spans, which came from elsewhere, changes nothing.
func (im *Importer) lifetimes(b *body, spans []span) map[*use][]interval {
	f := im.flowOf(b)
	if f == nil || len(spans) == 0 || !im.spend(b.head(), len(f.events)) {
		return nil
	}
	type opened struct {
		use  *use
		from dwarfgen.Offset
	}
	s := sweeper{flow: f, current: make([]int32, f.slots), shadowed: make([]int32, len(f.events))}
	open, lives := make([]opened, f.slots), map[*use][]interval{}
	move := func(goal int32, offset dwarfgen.Offset) {
		if !im.spend(b.head(), s.moveTo(goal)) {
			return
		}
		for _, slot := range s.changed {
			was, now := open[slot], f.events[s.current[slot]].use
			if now == was.use {
				continue
			}
			if open[slot] = (opened{now, offset}); was.use != nil {
				lives[was.use] = append(lives[was.use], interval{was.from, offset})
			}
		}
	}
	for i := 0; i < len(spans) && im.err == nil; i++ {
		move(f.eventAt(b, spans[i].index), spans[i].from)
	}
	move(0, spans[len(spans)-1].to)
	return lives
}
