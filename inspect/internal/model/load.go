package model

import (
	"cmp"
	"debug/dwarf"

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
		names: map[string]string{}, files: map[string]*File{}, joined: map[pathParts]joinedPath{}, firstCalls: map[dwarf.Offset]*Scope{},
	}
	if err := p.findUnits(); err != nil {
		return nil, err
	}
	p.Target = p.dialect()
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

// LoadAll reads every unit and line table in full, unless it has.
func (p *Program) LoadAll() error {
	p.loadAll.Do(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.loadErr = p.readAll()
		p.loaded.Store(p.loadErr == nil)
	})
	return p.loadErr
}

func (p *Program) readAll() error {
	var sequences []*Sequence
	for _, t := range p.Tables {
		if err := p.readTable(t); err != nil {
			return err
		}
		sequences = append(sequences, t.Sequences...)
	}
	var splits []*Unit
	var scopes []*Scope
	for _, skeleton := range p.Units {
		u, err := p.openUnit(skeleton)
		if err == nil {
			err = p.once(new(step), func() error { return p.readScopes(u) })
		}
		if err != nil {
			return err
		}
		if u != skeleton {
			splits = append(splits, u)
		}
		scopes = append(scopes, u.scopes...)
	}
	p.Units, p.Scopes = append(p.Units, splits...), scopes
	p.sequenceAt, p.scopeAt = indexSequences(sequences), indexScopes(scopes)
	for _, s := range scopes {
		if s.Kind == Function {
			p.Functions = append(p.Functions, s)
		}
	}
	if !p.onDemand {
		p.Faults = p.reader.takeFaults()
	}
	return nil
}

// indexSequences leaves out those in which no row can be found.
func indexSequences(sequences []*Sequence) ranges.Index[*Sequence] {
	pieces := make([]ranges.Piece[*Sequence], 0, len(sequences))
	for _, s := range sequences {
		if s.Closed && s.Sorted {
			pieces = append(pieces, ranges.Piece[*Sequence]{Range: s.Range, Value: s})
		}
	}
	return ranges.NewIndex(pieces)
}

// indexScopes takes scopes with parents first, and finds the innermost at each PC.
func indexScopes(scopes []*Scope) ranges.Index[*Scope] {
	pieces := make([]ranges.Piece[*Scope], 0, len(scopes))
	for _, s := range scopes {
		for _, r := range s.Code {
			pieces = append(pieces, ranges.Piece[*Scope]{Range: r, Value: s})
		}
	}
	return ranges.NewIndex(pieces)
}
