package resolve

import (
	"cmp"
	"slices"
	"sort"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
)

// ptxas gives the labels in a range list wrong addresses. So in PTX a scope with several
// ranges is written as an entry for each, and every such piece needs its own entries for the
// scope's variables. That is the product of two counts, which has to be kept in bounds.

// entryBudget returns how many entries the variables of a scope may have in all its pieces.
func entryBudget(scope *Scope) int {
	const least, perItem = 4096, 16
	return max(least, perItem*(len(scope.Ranges)+len(scope.Variables)))
}

// splitter divides the scopes of one kernel.
type splitter struct {
	m *record.Module
	*record.Report
	routine *Scope
	counts  map[string]int // of the variables with each name; nil until needed
}

// splitIntoPieces gives each scope in a routine one range.
//
// It also ends the routine one offset later, for a label of its own. ptxas puts the last
// label of a function at the end of the section, and an earlier one after the last
// instruction. compute-sanitizer looks for a row at the end of an inlined call, and loses
// its whole report if it finds none.
func splitIntoPieces(m *record.Module, report *record.Report, routine *Scope) {
	s := splitter{m: m, Report: report, routine: routine}
	routine.Variables = slices.Clip(routine.Variables) // others follow them in memory
	s.hoist(routine)
	routine.Children = s.split(routine.Children)
	routine.Ranges[len(routine.Ranges)-1].To++
}

// split returns the pieces of scopes, by rising address. Each holds the pieces of its children that lie in it.
func (s *splitter) split(scopes []Scope) []Scope {
	var pieces []Scope
	for _, scope := range scopes {
		children, variables := s.split(scope.Children), s.distribute(&scope)
		for i, code := range scope.Ranges {
			piece := scope
			piece.Ranges, piece.Variables = scope.Ranges[i:i+1], variables[i]
			inside := sort.Search(len(children), func(j int) bool { return children[j].Ranges[0].From >= code.To })
			piece.Children, children = children[:inside], children[inside:]
			pieces = append(pieces, piece)
		}
	}
	slices.SortStableFunc(pieces, func(a, b Scope) int { return cmp.Compare(a.Ranges[0].From, b.Ranges[0].From) })
	return pieces
}

// piecesOf returns the run [first, end) of a scope's ranges from the first in which a variable has a value to the last.
func piecesOf(v *Variable, ranges []Range) (first, end int) {
	switch v.Class {
	case OptimizedOut:
		return 0, 0
	case LocationList:
		first = sort.Search(len(ranges), func(i int) bool { return ranges[i].To > v.Locations[0].From })
		end = sort.Search(len(ranges), func(i int) bool { return ranges[i].From >= v.Locations[len(v.Locations)-1].To })
		return first, max(first, end)
	}
	return 0, len(ranges)
}

// entriesNeeded returns how many entries the variables of a scope need, if each is only in the pieces where it has a value.
func entriesNeeded(scope *Scope) (count int) {
	for i := range scope.Variables {
		first, end := piecesOf(&scope.Variables[i], scope.Ranges)
		count += end - first
	}
	return count
}

// hoist moves variables from the routine's blocks that are over their budget to the routine
// itself, which has one piece. Only a variable whose name is unique can move.
func (s *splitter) hoist(parent *Scope) {
	for i := range parent.Children {
		block := &parent.Children[i]
		if s.m.Scopes.At(block.ID).Kind != record.LexicalBlock {
			continue
		}
		s.hoist(block)
		if entriesNeeded(block) <= entryBudget(block) {
			continue
		}
		var staying []Variable
		for _, v := range block.Variables {
			if !s.isUnique(&v) {
				staying = append(staying, v)
				continue
			}
			if v.Class == SingleLocation && len(v.Locations[0].Addresses) == 0 {
				v.Class, v.Locations[0].Range = LocationList, Range{block.Ranges[0].From, block.Ranges[len(block.Ranges)-1].To}
			}
			s.routine.Variables = append(s.routine.Variables, v)
		}
		block.Variables = staying
	}
}

// isUnique reports whether no other variable of the routine, and no global, has the name of v.
func (s *splitter) isUnique(v *Variable) bool {
	if s.counts == nil {
		s.counts = map[string]int{}
		for _, global := range s.m.Variables.In(s.m.Globals) {
			s.counts[global.Name]++
		}
		s.countNames(s.routine.ID)
	}
	return s.counts[s.m.Variables.At(v.ID).Name] == 1
}

func (s *splitter) countNames(id record.ScopeID) {
	scope := s.m.Scopes.At(id)
	for _, v := range s.m.Variables.In(scope.Variables) {
		s.counts[v.Name]++
	}
	for child := range s.m.Scopes.In(scope.Children) {
		s.countNames(child)
	}
}

// distribute returns the variables of each piece of a scope. Within the budget, every piece
// has them all. Past it, a variable is only in the pieces where it has a value. If even that is
// too much, each variable keeps an equal share of its first pieces.
func (s *splitter) distribute(scope *Scope) [][]Variable {
	if len(scope.Ranges) == 1 {
		return [][]Variable{scope.Variables}
	}
	budget, share := entryBudget(scope), len(scope.Ranges)
	inAll := len(scope.Ranges)*len(scope.Variables) <= budget
	if entriesNeeded(scope) > budget {
		share = budget / len(scope.Variables)
	}
	byPiece := make([][]Variable, len(scope.Ranges))
	for i := range scope.Variables {
		v, first, end := &scope.Variables[i], 0, len(scope.Ranges)
		if !inAll {
			first, end = piecesOf(v, scope.Ranges)
			first = min(first, len(scope.Ranges)-1)
			end = max(end, first+1) // so that it is declared somewhere
		}
		if end-first > share {
			end = first + share
			s.Warnf(s.m.Variables.At(v.ID).Site().At(scope.Ranges[end].From), record.PastLimit,
				"it is left out from here on: PTX needs an entry for it in each of the %d pieces of its scope", len(scope.Ranges))
		}
		for piece := first; piece < end; piece++ {
			byPiece[piece] = append(byPiece[piece], variableOver(*v, scope.Ranges[piece]))
		}
	}
	return byPiece
}

// variableOver returns a variable whose list holds only the locations that meet code.
func variableOver(v Variable, code Range) Variable {
	if v.Class != LocationList {
		return v
	}
	first := sort.Search(len(v.Locations), func(j int) bool { return v.Locations[j].To > code.From })
	end := sort.Search(len(v.Locations), func(j int) bool { return v.Locations[j].From >= code.To })
	v.Locations = v.Locations[first:end]
	if first == end {
		v.Class, v.AddressSpace = OptimizedOut, 0
	}
	return v
}
