package fault

import (
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/isa/sass"
)

// value is a word or a predicate at some time on a path. Each lane has its own.
type value struct {
	known   Lanes
	boolean bool
	words   *[warpLanes]uint32

	// from is the equation that makes it, if there is one.
	from *equation
	// madeBy and lostBy are one more than the index of a step that can be split,
	// if such a step wrote the value, or wrote over it. Otherwise they are 0.
	madeBy, lostBy int
	// parameter is one more than its offset in constant bank 0, if it is from there.
	parameter int
}

// equation says that a result is a formula of some inputs.
type equation struct {
	*sass.Formula
	result *value
	inputs []*value
	done   Lanes // in which it has no more to tell
}

// system is a set of equations that hold in each of some lanes.
type system struct {
	equations []*equation
	// alive are the lanes in which the equations have not been found to contradict each other.
	alive   Lanes
	changed bool
}

// set notes a lane's value.
func (s *system) set(v *value, lane int, word uint32) {
	switch {
	case !v.known.Has(lane):
		if v.words == nil {
			v.words = new([warpLanes]uint32)
		}
		v.words[lane], v.known, s.changed = word, v.known|1<<lane, true
	case v.words[lane] != word:
		s.alive &^= 1 << lane
	}
}

func (s *system) setAll(v *value, word uint32) *value {
	for lane := range s.alive.All() {
		s.set(v, lane, word)
	}
	return v
}

// define returns a new value that is a formula of others.
func (s *system) define(f *sass.Formula, inputs ...*value) *value {
	e := &equation{Formula: f, result: &value{boolean: f.Result.IsPredicate()}, inputs: inputs}
	e.result.from, s.equations = e, append(s.equations, e)
	return e.result
}

// solve works out all that follows from the values that are known. Results
// follow from inputs, and some inputs follow from results.
func (s *system) solve() {
	const mostRounds = 16
	s.changed = true
	for round := 0; s.changed && round < mostRounds; round++ {
		s.changed = false
		for _, e := range s.equations {
			s.apply(e)
		}
		for i := len(s.equations) - 1; i >= 0; i-- {
			s.apply(s.equations[i])
		}
	}
}

func (s *system) apply(e *equation) {
	todo := s.alive &^ e.done
	if todo == 0 {
		return
	}
	if e.Selects {
		s.applyChoice(e, todo)
		return
	}
	var lacksOne, lacksMore Lanes
	for _, input := range e.inputs {
		lacksOne, lacksMore = lacksOne|^input.known, lacksMore|lacksOne&^input.known
	}
	for lane := range (todo &^ lacksOne).All() {
		words, _ := e.words(lane)
		s.set(e.result, lane, e.Eval(&words))
		e.done |= 1 << lane
	}
	for i, input := range e.inputs {
		lanes := todo & lacksOne &^ lacksMore &^ input.known
		if input.boolean {
			s.tryBoth(e, i, lanes)
		} else if e.Linear>>i&1 != 0 {
			s.invert(e, i, lanes&e.result.known)
		}
	}
}

// words returns a lane's inputs, and whether all are known.
func (e *equation) words(lane int) (words sass.Values, known bool) {
	known = true
	for i, input := range e.inputs {
		if input.known.Has(lane) {
			words[i] = input.words[lane]
		} else {
			known = false
		}
	}
	return words, known
}

// atZeroAndOne returns a lane's results for those two values of an input.
func (e *equation) atZeroAndOne(input, lane int) (uint32, uint32) {
	words, _ := e.words(lane)
	words[input] = 0
	atZero := e.Eval(&words)
	words[input] = 1
	return atZero, e.Eval(&words)
}

// tryBoth deals with lanes in which only one predicate is not known.
func (s *system) tryBoth(e *equation, input int, lanes Lanes) {
	for lane := range lanes.All() {
		switch ifFalse, ifTrue := e.atZeroAndOne(input, lane); {
		case ifFalse == ifTrue:
			s.set(e.result, lane, ifTrue)
			e.done |= 1 << lane
		case e.result.known.Has(lane) && e.result.words[lane] == ifTrue:
			s.set(e.inputs[input], lane, 1)
		case e.result.known.Has(lane):
			s.set(e.inputs[input], lane, 0)
		}
	}
}

// invert finds the one input that is not known, where the result is k*input + m.
func (s *system) invert(e *equation, input int, lanes Lanes) {
	for lane := range lanes.All() {
		m, next := e.atZeroAndOne(input, lane)
		if k := next - m; k&1 != 0 {
			s.set(e.inputs[input], lane, (e.result.words[lane]-m)*inverse(k))
		}
	}
}

// inverse returns that of an odd number, modulo 2^32. Each round doubles the bits that are right.
func inverse(k uint32) uint32 {
	x := k
	for range 4 {
		x *= 2 - k*x
	}
	return x
}

func (s *system) applyChoice(e *equation, todo Lanes) {
	condition, ifTrue, ifFalse := e.inputs[0], e.inputs[1], e.inputs[2]
	differ := func(a, b *value, lane int) bool {
		return (a.known & b.known).Has(lane) && a.words[lane] != b.words[lane]
	}
	for lane := range (todo & (e.result.known | ifTrue.known | ifFalse.known)).All() {
		if differ(e.result, ifTrue, lane) {
			s.set(condition, lane, 0)
		} else if differ(e.result, ifFalse, lane) {
			s.set(condition, lane, 1)
		}
		chosen := ifTrue
		if !condition.known.Has(lane) {
			if (ifTrue.known & ifFalse.known).Has(lane) && !differ(ifTrue, ifFalse, lane) {
				s.set(e.result, lane, ifTrue.words[lane])
			}
			continue
		} else if condition.words[lane] == 0 {
			chosen = ifFalse
		}
		if chosen.known.Has(lane) {
			s.set(e.result, lane, chosen.words[lane])
		} else if e.result.known.Has(lane) {
			s.set(chosen, lane, e.result.words[lane])
		}
		e.done |= chosen.known & (1 << lane)
	}
}

// needs visits some values, and all those that they are made from, as far as
// they are not known in some lanes.
func needs(lanes Lanes, visit func(*value), goals ...*value) {
	seen := map[*value]bool{}
	for queue := slices.Clone(goals); len(queue) > 0; queue = queue[1:] {
		if v := queue[0]; !seen[v] && lanes&^v.known != 0 {
			seen[v] = true
			visit(v)
			if v.from != nil {
				queue = append(queue, v.from.inputs...)
			}
		}
	}
}
