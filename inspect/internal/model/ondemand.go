package model

import (
	"cmp"
	"debug/dwarf"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// Until all of a large program is needed, a lookup reads as little as it can: it skims
// the line table and the entries of one unit, finds where the calls of one function lie,
// and makes scopes for those around its PC.

// part is units and line tables that are skimmed together.
type part struct {
	units  []*Unit
	tables []*Table

	skimming   step
	sequenceAt ranges.Index[*Sequence] // which have only some of their rows
	functionAt ranges.Index[int]       // one more than the index in functions
	functions  []function
}

// function is the entry of a function with code.
type function struct {
	unit  *Unit
	entry int // in the unit's outline
	// callAt gives the entry of the innermost inlined call, or 0. It is nil until it is needed.
	callAt *ranges.Index[int]
}

// divide fills partAt and rest.
func (p *Program) divide() {
	var pieces []ranges.Piece[*part]
	for _, u := range p.Units {
		pt, before := &part{units: []*Unit{u}}, len(pieces)
		for _, r := range u.Code {
			pieces = append(pieces, ranges.Piece[*part]{Range: r, Value: pt})
		}
		if len(pieces) == before {
			pt = &p.rest
			if u.Ranges != nil || u.Root.Tag == dwarf.TagTypeUnit || u.Root.Tag == dwarf.TagPartialUnit {
				continue // it has no code
			}
			pt.units = append(pt.units, u)
		}
		if u.Table != nil {
			pt.tables = append(pt.tables, u.Table)
		}
	}
	for _, t := range p.Tables {
		if t.Unit == nil {
			p.rest.tables = append(p.rest.tables, t)
		}
	}
	// A unit that gives only its bounds may have other units' code between them.
	slices.SortStableFunc(pieces, func(a, b ranges.Piece[*part]) int { return outerFirst(a.Range, b.Range) })
	p.partAt = ranges.NewIndex(pieces)
}

// spot is what describes a PC.
type spot struct {
	scope    *Scope    // the innermost, or nil
	sequence *Sequence // nil if there is no row
	row      int       // in the sequence: the last of those that it has at or before the PC
}

// find reads what it must to describe pc. The error is for damage there.
func (p *Program) find(pc uint64) (found spot, err error) {
	if p.loaded.Load() {
		found.sequence, found.row = rowAt(p.sequenceAt, pc)
		found.scope = p.scopeAt.At(pc)
		return found, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if pc == p.lastPC && p.lastSpot != (spot{}) { // a lookup checks for damage, and then asks for frames
		return p.lastSpot, nil
	}
	pt := cmp.Or(p.partAt.At(pc), &p.rest)
	if err := p.skim(pt); err != nil {
		return spot{}, err
	}
	if n := pt.functionAt.At(pc); n > 0 {
		read := func() error {
			f := &pt.functions[n-1]
			found.scope = p.scopeAround(f.unit, cmp.Or(p.callsIn(f).At(pc), f.entry))
			return p.reader.takeError()
		}
		// What has been made of a damaged part is not to be trusted.
		if err := p.once(new(step), read); err != nil {
			pt.skimming.err = err
			return spot{}, err
		}
	}
	found.sequence, found.row = rowAt(pt.sequenceAt, pc)
	p.lastPC, p.lastSpot = pc, found
	return found, nil
}

// Damage returns what keeps the debug information for pc from being read, or nil.
func (p *Program) Damage(pc uint64) error {
	if p.loaded.Load() {
		return nil
	}
	_, err := p.find(pc)
	return err
}

// describedFrom returns a PC in each function that has code in r, and perhaps several.
func (p *Program) describedFrom(r ranges.Range) (pcs []uint64) {
	for _, piece := range p.scopeAt.Overlapping(r) {
		pcs = append(pcs, piece.Low)
	}
	if !p.onDemand {
		return pcs
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	parts := []*part{&p.rest}
	for _, piece := range p.partAt.Overlapping(r) {
		parts = append(parts, piece.Value)
	}
	for _, pt := range parts {
		_ = p.skim(pt) // a lookup there reports it
		for _, piece := range pt.functionAt.Overlapping(r) {
			pcs = append(pcs, piece.Low)
		}
	}
	return pcs
}

func (p *Program) skim(pt *part) error {
	return p.once(&pt.skimming, func() error { return p.readPart(pt) })
}

func (p *Program) readPart(pt *part) error {
	var sequences []*Sequence
	for _, t := range pt.tables {
		if err := p.skimTable(t); err != nil {
			return err
		}
		sequences = append(sequences, t.skimmed...)
	}
	pt.sequenceAt = indexSequences(sequences)
	r := p.reader
	pieces, functions := r.pieces[:0], r.functions[:0]
	for _, skeleton := range pt.units {
		u, err := p.openUnit(skeleton)
		if err != nil {
			return err
		}
		for i, e := range u.outline {
			if e.Tag != dwarf.TagSubprogram || !hasCode(e) {
				continue
			}
			r.code = r.appendRanges(r.code[:0], r.decode(0, u, e))
			if len(r.code) == 0 || p.MayBeDiscarded(r.code[0]) {
				continue
			}
			functions = append(functions, function{unit: u, entry: i})
			for _, code := range r.code {
				pieces = append(pieces, ranges.Piece[int]{Range: code, Value: len(functions)})
			}
		}
	}
	pt.functions, pt.functionAt = slices.Clone(functions), indexOf(pieces)
	r.pieces, r.functions = pieces, functions
	return r.takeError()
}

// callsIn indexes the calls that are inlined in a function. Lookups need no blocks.
func (p *Program) callsIn(f *function) ranges.Index[int] {
	if f.callAt != nil {
		return *f.callAt
	}
	r, outline := p.reader, f.unit.outline
	pieces := r.pieces[:0]
	for i := f.entry + 1; i < len(outline) && int(outline[i].Parent) >= f.entry; i++ {
		switch e := outline[i]; e.Tag {
		case dwarf.TagInlinedSubroutine:
			r.code = r.appendRanges(r.code[:0], r.decode(0, f.unit, e))
			for _, code := range r.code {
				pieces = append(pieces, ranges.Piece[int]{Range: code, Value: i})
			}
		case dwarf.TagLexDwarfBlock:
		default: // a type or a nested function, whose calls are not this function's
			for skipped := i; i+1 < len(outline) && int(outline[i+1].Parent) >= skipped; {
				i++
			}
		}
	}
	f.callAt, r.pieces = new(indexOf(pieces)), pieces
	return *f.callAt
}

// indexOf is [ranges.NewIndex] of pieces whose memory will be used again. gcc
// writes a unit's functions from the last to the first, which need no sorting.
func indexOf(pieces []ranges.Piece[int]) ranges.Index[int] {
	for range 2 {
		slices.Reverse(pieces)
		if ranges.Index[int](pieces).Valid() {
			return slices.Clone(pieces)
		}
	}
	return ranges.NewIndex(pieces)
}

// scopeAround returns the scope of the function or the inlined call that is, or is around, an entry of a unit's outline.
func (p *Program) scopeAround(u *Unit, index int) *Scope {
	for u.outline[index].Tag == dwarf.TagLexDwarfBlock {
		index = int(u.outline[index].Parent)
	}
	if u.someScopes == nil {
		u.someScopes = make([]*Scope, len(u.outline))
	}
	if e := u.outline[index]; u.someScopes[index] == nil {
		var parent *Scope
		if e.Tag == dwarf.TagInlinedSubroutine {
			parent = p.scopeAround(u, int(e.Parent))
		}
		u.someScopes[index] = p.scopeOf(u, e, parent)
	}
	return u.someScopes[index]
}
