package elfpack

import (
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/callframe"
	"github.com/dwarfgen/dwarfgen/internal/dwarfedit"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// withOwnFrames settles what becomes of the file's call frames. They stay as
// they are if p brings none. Otherwise those of other code are added to p's,
// since a backtrace needs an entry for every function on the stack.
func (e *editor) withOwnFrames(p *pendingDebug) *pendingDebug {
	own, err := e.liftOwn(func(name string) bool { return name == frameName })
	if !p.replacesFrames() {
		if err == nil {
			e.warnOfMissingCFAs(e.framesIn(own).FDEs)
		}
		return p
	}
	joined := p.clone()
	if err == nil {
		err = e.addOtherFrames(joined, own)
	}
	if err != nil {
		e.warnf("the binary's own call frames are dropped, since they cannot be merged: %w", err)
		return p
	}
	return joined
}

func (e *editor) framesIn(p *pendingDebug) *callframe.Table {
	return callframe.Read(e.view(p)[frameName], int(e.enc.WordSize()))
}

func rangeOf(f *callframe.FDE) ranges.Range { return ranges.Range{Low: f.Low, High: f.High} }

// addOtherFrames adds to p the entries of own for the code that p has none for.
func (e *editor) addOtherFrames(p, own *pendingDebug) error {
	var code []ranges.Range
	for _, f := range e.framesIn(p).FDEs {
		code = append(code, rangeOf(f))
	}
	if code == nil {
		return nil // the section is there only to replace the file's
	}
	covered, table := ranges.Union(code), e.framesIn(own)
	var kept []*callframe.FDE
	var cuts []dwarfedit.Edit
	used := map[*callframe.CIE]bool{}
	for _, f := range table.FDEs {
		if len(covered.Overlapping(rangeOf(f))) > 0 || f.Low == f.High || !e.keep && f.LacksCFA() {
			cuts = append(cuts, dwarfedit.Edit{Offset: f.Offset, Size: f.Size})
		} else {
			kept, used[f.CIE] = append(kept, f), true
		}
	}
	if table.Err != nil || len(kept) == 0 {
		return table.Err
	}
	for _, cie := range table.CIEs {
		if !used[cie] {
			cuts = append(cuts, dwarfedit.Edit{Offset: cie.Offset, Size: cie.Size})
		}
	}
	slices.SortFunc(cuts, func(a, b dwarfedit.Edit) int { return a.Offset - b.Offset })
	e.warnOfMissingCFAs(kept)
	if err := e.relocateOffsets(own); err != nil {
		return err
	}
	e.apply(own, map[string][]dwarfedit.Edit{frameName: cuts})
	return p.add(own)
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
