package lookup

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
	"github.com/dwarfgen/dwarfgen/internal/srcpath"
)

// statement is a row that starts a statement, or the entry of an inlined call on the line of that call.
type statement struct {
	line int
	pc   uint64
	call *model.Scope // nil for a row
}

type sourceIndex struct {
	byBase     map[string][]*model.File
	statements [][]statement // by file, then line
}

func indexSources(p *model.Program) sourceIndex {
	x := sourceIndex{map[string][]*model.File{}, make([][]statement, len(p.Files))}
	for _, source := range p.Files {
		base := path.Base(cleaned(source.Path))
		x.byBase[base] = append(x.byBase[base], source)
	}
	for sequence, i := range p.RowsIn(ranges.Everything) {
		if row := sequence.Rows[i]; row.IsStmt && row.File >= 0 && row.Line > 0 {
			x.statements[row.File] = append(x.statements[row.File], statement{line: int(row.Line), pc: row.PC})
		}
	}
	seen := map[*model.Scope]bool{}
	for _, piece := range p.ScopesFrom(0) {
		for s := piece.Value; s != nil && !seen[s]; s = s.Parent {
			seen[s] = true
			entry, hasCode := s.EntryPC()
			if hasCode && s.Kind == model.InlinedCall && s.Call.File != nil && s.Call.Line > 0 {
				x.statements[s.Call.File.Index] = append(x.statements[s.Call.File.Index], statement{s.Call.Line, entry, s})
			}
		}
	}
	for _, list := range x.statements {
		slices.SortFunc(list, func(a, b statement) int { return a.line - b.line })
	}
	return x
}

// statementsFrom returns the statements of the first line, from the given one, that has any.
func (x sourceIndex) statementsFrom(source *model.File, line int) []statement {
	list := x.statements[source.Index]
	compare := func(s statement, line int) int { return cmp.Compare(s.line, line) }
	start, _ := slices.BinarySearchFunc(list, line, compare)
	if start == len(list) {
		return nil
	}
	end := start + 1
	for end < len(list) && list[end].line == list[start].line {
		end++
	}
	return list[start:end]
}

// PrologueEnd returns where a breakpoint on the one function with a name belongs.
func (x *Index) PrologueEnd(name string) (Place, error) {
	r, err := x.named(name)
	if err == nil {
		err = x.Program.LoadAll()
	}
	if err != nil {
		return Place{}, err
	}
	return x.readPlace(x.prologueEnd(r))
}

func (x *Index) prologueEnd(r ranges.Range) uint64 {
	// A kernel's section may hold subroutines too, with prologues of their own.
	if s := x.Program.ScopeAt(r.Low); s != nil && s.Function.Code.Bounds().Contains(r.Low) {
		r.High = min(r.High, s.Function.Code.Bounds().High)
	}
	return x.Program.PrologueOf(r).End
}

// FunctionBreakpoints returns a place for each function and inlined call with a name.
func (x *Index) FunctionBreakpoints(name string) ([]Place, error) {
	if err := x.Program.LoadAll(); err != nil {
		return nil, err
	}
	found := x.everyCopy(name)
	var places []Place
	seen := map[uint64]bool{}
	add := func(pc uint64) {
		if !seen[pc] {
			seen[pc], places = true, append(places, x.Place(pc))
		}
	}
	for _, r := range found.functions {
		add(x.prologueEnd(r))
	}
	for _, pc := range slices.Sorted(slices.Values(found.inlined)) {
		add(pc)
	}
	if places == nil {
		return nil, noFunction(name)
	}
	return places, nil
}

// Breakpoints returns the first statement of a line in each function and inlined call.
// Where one has no statement on the line, the line's first inlined call stands in for it.
func (x *Index) Breakpoints(file string, line int) ([]Place, error) {
	if err := x.Program.LoadAll(); err != nil {
		return nil, err
	}
	var best []statement
	known := false
	for _, source := range x.sources().byBase[path.Base(cleaned(file))] {
		if !pathMatches(source.Path, file) {
			continue
		}
		known = true
		switch next := x.sources().statementsFrom(source, line); {
		case len(next) == 0:
		case len(best) == 0 || next[0].line < best[0].line:
			best = next
		case next[0].line == best[0].line:
			best = slices.Concat(best, next)
		}
	}
	if !known {
		return nil, fmt.Errorf("source file %q %w", file, ErrNotFound)
	}
	if len(best) == 0 || line < 1 {
		return nil, fmt.Errorf("%s:%d %w: no code is on or after that line", file, line, ErrNotFound)
	}
	return x.firstInEachFrame(best), nil
}

// firstInEachFrame chooses among the statements of one line.
func (x *Index) firstInEachFrame(statements []statement) []Place {
	type owner struct {
		frame  *model.Scope
		kernel *model.Kernel
	}
	statements = slices.SortedStableFunc(slices.Values(statements), func(a, b statement) int { return cmp.Compare(a.pc, b.pc) })
	var pcs []uint64
	hasRow := map[owner]bool{}
	isCovered := map[*model.Scope]bool{} // of frames
	for _, s := range statements {
		if s.call != nil {
			continue
		}
		key := owner{kernel: x.Program.KernelAt(s.pc)}
		if scope := x.Program.ScopeAt(s.pc); scope != nil {
			key.frame = scope.Frame
		}
		if !hasRow[key] {
			hasRow[key], pcs = true, append(pcs, s.pc)
		}
		// A caller's row may have no code, and so lie in the scope of its call.
		isCovered[key.frame] = true
		for frame := key.frame; frame != nil && frame.Parent != nil; frame = frame.Parent.Frame {
			if frame.Call.Line == s.line {
				isCovered[frame.Parent.Frame] = true
			}
		}
	}
	// An unrolled loop has copies of its first call, and each of them is a stop.
	firstCalls := map[*model.Scope]*model.Scope{}
	for _, s := range statements {
		if s.call == nil || isCovered[s.call.Parent.Frame] {
			continue
		}
		first := cmp.Or(firstCalls[s.call.Parent.Frame], s.call)
		firstCalls[s.call.Parent.Frame] = first
		if s.call.Call == first.Call && s.call.Origin == first.Origin {
			pcs = append(pcs, s.pc)
		}
	}
	slices.Sort(pcs)
	var places []Place
	for _, pc := range slices.Compact(pcs) {
		places = append(places, x.Place(pc))
	}
	return places
}

func cleaned(name string) string { return path.Clean(srcpath.Slashed(name)) }

func pathMatches(whole, tail string) bool {
	whole, tail = cleaned(whole), cleaned(tail)
	return whole == tail || strings.HasSuffix(whole, "/"+tail)
}

// functionAt returns the code of the function around pc, from where it is entered.
// Calls that were inlined do not count.
func (x *Index) functionAt(pc uint64) ranges.Range {
	if s := x.Program.ScopeAt(pc); s != nil {
		entry, _ := s.Function.EntryPC()
		return ranges.Range{Low: entry, High: s.Function.Code.Bounds().High}
	}
	if s := x.Program.SymbolAt(pc); s != nil {
		return ranges.Range{Low: s.PC, High: s.End()}
	}
	return ranges.Range{Low: pc - x.Place(pc).Offset, High: pc + 1}
}

// Entry returns where the function or the inlined call of a frame at pc is entered.
func (x *Index) Entry(frame model.Frame, pc uint64) Place {
	if frame.Scope != nil {
		if entry, ok := frame.Scope.Frame.EntryPC(); ok {
			return x.Place(entry)
		}
	}
	return x.Place(x.functionAt(pc).Low)
}

// IsStatement reports whether a row with is_stmt and a line starts at pc, past any marked prologue.
func (x *Index) IsStatement(pc uint64) bool {
	starts := false
	for sequence, i := range x.Program.RowsIn(ranges.Range{Low: pc, High: pc + 1}) {
		row := sequence.Rows[i]
		starts = row.Line != 0 && (starts || row.IsStmt)
	}
	code := x.functionAt(pc)
	return starts && (pc < code.Low || !x.Program.PrologueOf(code).Holds(pc))
}
