package elfpack

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/callframe"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
	"github.com/dwarfgen/dwarfgen/internal/reloc"
)

// withOwnFrames settles what becomes of the file's call frames. They stay as
// they are if p brings none. Otherwise those of other code are added to p's,
// since a backtrace needs an entry for every function on the stack.
func (e *editor) withOwnFrames(p *pendingDebug) *pendingDebug {
	own, err := e.liftOwn(func(name string) bool { return name == frameName })
	if !p.replacesFrames() && !p.supersedesFrames() {
		if err == nil {
			e.warnOfMissingCFAs(e.framesIn(own).FDEs)
		}
		return p
	}
	joined := p.clone()
	if !p.replacesFrames() { // an entry of length 0, so that the section replaces the file's
		joined.sections[joined.index(frameName)] = Section{Name: frameName, Data: make([]byte, 4)}
	}
	if err == nil {
		err = e.addOtherFrames(joined, own)
	}
	if err != nil {
		e.warnf("the binary's own call frames are dropped, since they cannot be merged: %w", err)
	}
	return joined
}

func (e *editor) framesIn(p *pendingDebug) *callframe.Table {
	return callframe.Read(e.view(p)[frameName], int(e.enc.WordSize()))
}

func rangeOf(f *callframe.FDE) ranges.Range { return ranges.Range{Low: f.Low, High: f.High} }

// addOtherFrames adds to p the entries of own for the code that p has none for.
func (e *editor) addOtherFrames(p, own *pendingDebug) error {
	var code, dropped []ranges.Range
	for _, f := range e.framesIn(p).FDEs {
		code = append(code, rangeOf(f))
	}
	if code == nil && !p.supersedesFrames() {
		return nil // the section is there only to replace the file's
	}
	covered, table := ranges.Union(code), e.framesIn(own)
	var kept []*callframe.FDE
	for _, f := range table.FDEs {
		isStale := p.supersedesFrames() && !slices.Contains(p.rewritten.added, rangeOf(f))
		if isStale || len(covered.Overlapping(rangeOf(f))) > 0 || f.Low == f.High || !e.keep && f.LacksCFA() {
			dropped = append(dropped, rangeOf(f))
		} else {
			kept = append(kept, f)
		}
	}
	if table.Err != nil || len(kept) == 0 {
		return table.Err
	}
	e.warnOfMissingCFAs(kept)
	others, err := e.forget(own, ranges.Union(dropped))
	if err != nil {
		return err
	}
	return p.add(others)
}

func (e *editor) warnOfMissingCFAs(entries []*callframe.FDE) {
	lacking := 0
	for _, f := range entries {
		if f.LacksCFA() {
			lacking++
		}
	}
	if lacking > 0 {
		e.warnf("there is no CFA in %d of the binary's own call frame entries, on which debuggers abort; unwind rules would replace them", lacking)
	}
}

// supersedesFrames reports whether the file's own call frames hold only for the functions that a rewrite added.
func (p *pendingDebug) supersedesFrames() bool { return p.rewritten != nil && p.rewritten.bringsFrames }

// relocatedContents returns a copy of a loaded section, with the addresses that the editor gives
// to what it refers to. It leaves alone the fields that refer to something else.
func (e *editor) relocatedContents(index int) ([]byte, error) {
	data, err := e.contents(e.sections[index])
	data = bytes.Clone(data)
	if err != nil || !e.isMovable() {
		return data, err
	}
	for _, list := range e.relocationLists()[index] {
		err = cmp.Or(err, e.eachFixup(list, data, func(r *reloc.File, x reloc.Fixup) error {
			if !x.Known || !e.isPlaced(x.Home) {
				return nil
			}
			return r.Apply(x, e.bases[x.Home]+x.Symbol.Value, e.bases[index])
		}))
	}
	return data, err
}
