package model

import (
	"cmp"
	"debug/dwarf"
	"slices"
	"sync"

	"github.com/dwarfgen/dwarfgen/inspect/internal/debugfile"
	"github.com/dwarfgen/dwarfgen/inspect/internal/image"
	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// maxWholeBytes is the most that Open reads at once of entries and line tables.
// That takes a few milliseconds, and finds any damage before the first query.
const maxWholeBytes = 256 << 10

// Load decodes all of an image's own debug information, but for its variables.
// An error means that the framing is damaged, and nothing after it can be trusted.
func Load(img *image.Image) (*Program, error) { return open(img, nil, false) }

// Open is Load with the other files that the DWARF names, which finder looks
// for. It leaves the units of a large program to be read on demand.
func Open(img *image.Image, finder *debugfile.Finder) (*Program, error) {
	size := len(img.Debug(".debug_info").Bytes()) + len(img.Debug(".debug_line").Bytes())
	return open(img, finder, size > maxWholeBytes && !img.Moved)
}

func open(img *image.Image, finder *debugfile.Finder, onDemand bool) (*Program, error) {
	p := &Program{
		Image: img, Target: img.Target, Sections: debugfile.Sections(img, ""),
		onDemand: onDemand, finder: finder, demangled: map[frameName]string{},
	}
	p.reader = &reader{
		program: p, budget: defect.NewBudget(img.Size),
		names: map[string]string{}, files: map[string]*File{}, firstCalls: map[dwarf.Offset]*Scope{},
	}
	if err := p.findUnits(); err != nil {
		return nil, err
	}
	p.Target = p.dialect()
	p.whole.units, p.whole.tables = p.Units, p.Tables
	if onDemand {
		p.Faults = p.reader.takeFaults()
		p.divide()
	} else if err := p.LoadAll(); err != nil {
		return nil, err
	}
	p.findKernels()
	return p, nil
}

func (p *Program) findUnits() (err error) {
	if p.finder != nil {
		p.Sections.Supplement = p.finder.Supplement(p.Image, p.reader.budget)
	}
	if s := p.Sections.Supplement; s != nil {
		s.Origin = len(p.Sections.Info)
	}
	if p.Units, p.Tables, err = p.addUnits(&p.Sections); err != nil {
		return err
	}
	if s := p.Sections.Supplement; s != nil {
		if _, _, err := p.addUnits(s); err != nil {
			return err
		}
	}
	for _, u := range p.Units {
		if err := u.needEntries(); err != nil || p.onDemand {
			return err // the first unit tells the dialect
		}
		if err := u.CheckStrings(); err != nil {
			return err
		}
	}
	return nil
}

// step is a piece of reading that is done once.
type step struct {
	done bool
	err  error
}

// once does a step unless it is done, and returns its error. On demand, a fault
// is an error too, since Faults has been looked at long before.
func (p *Program) once(s *step, read func() error) error {
	if !s.done {
		before := len(p.reader.faults)
		s.done = true
		if s.err = read(); p.onDemand && len(p.reader.faults) > before {
			s.err = cmp.Or(s.err, p.reader.faults[before])
			p.reader.faults = p.reader.faults[:before]
		}
	}
	return s.err
}

// part is units and line tables that are read together, and what lies where in their code.
type part struct {
	units  []*Unit
	tables []*Table

	once       sync.Once
	err        error // the indexes are empty if there is one
	scopeAt    ranges.Index[*Scope]
	sequenceAt ranges.Index[*Sequence]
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

// partFor returns the part that describes pc, loaded.
func (p *Program) partFor(pc uint64) *part {
	if !p.onDemand {
		return &p.whole
	}
	return p.load(cmp.Or(p.partAt.At(pc), &p.rest))
}

// partsOver returns the parts that may describe code in r, not loaded.
func (p *Program) partsOver(r ranges.Range) []*part {
	if !p.onDemand {
		return []*part{&p.whole}
	}
	parts := []*part{&p.rest}
	for _, piece := range p.partAt.Overlapping(r) {
		parts = append(parts, piece.Value)
	}
	return parts
}

// Damage returns what keeps the debug information for pc from being read, or nil.
func (p *Program) Damage(pc uint64) error { return p.partFor(pc).err }

// LoadAll reads whichever units and line tables have not been read.
func (p *Program) LoadAll() error { return p.load(&p.whole).err }

// load reads a part unless it has been read, and returns it.
func (p *Program) load(pt *part) *part {
	pt.once.Do(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if pt.err = p.readPart(pt); pt.err != nil {
			pt.sequenceAt = nil
		} else if pt == &p.whole {
			p.gather()
		}
	})
	return pt
}

func (p *Program) readPart(pt *part) error {
	var sequences []ranges.Piece[*Sequence]
	for _, t := range pt.tables {
		if err := p.readTable(t); err != nil {
			return err
		}
		for _, s := range t.Sequences {
			if s.Closed && s.Sorted {
				sequences = append(sequences, ranges.Piece[*Sequence]{Range: s.Range, Value: s})
			}
		}
	}
	pt.sequenceAt = ranges.NewIndex(sequences)
	var scopes []ranges.Piece[*Scope]
	for _, u := range pt.units {
		u, err := p.readUnit(u)
		if err != nil {
			return err
		}
		scopes = slices.Grow(scopes, len(u.scopes))
		for _, s := range u.scopes {
			for _, r := range s.Code {
				scopes = append(scopes, ranges.Piece[*Scope]{Range: r, Value: s})
			}
		}
	}
	pt.scopeAt = ranges.NewIndex(scopes)
	return nil
}

// gather completes the program's lists once every unit is read.
func (p *Program) gather() {
	for _, u := range p.whole.units {
		if u.split != nil {
			p.Units = append(p.Units, u.split)
		}
		p.Scopes = append(p.Scopes, cmp.Or(u.split, u).scopes...)
	}
	for _, s := range p.Scopes {
		if s.Kind == Function {
			p.Functions = append(p.Functions, s)
		}
	}
	if !p.onDemand {
		p.Faults = p.reader.takeFaults()
	}
}
