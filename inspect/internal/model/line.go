package model

import (
	"debug/dwarf"
	"iter"
	"slices"
	"sort"

	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// Table is a line table.
type Table struct {
	*dwarfread.LineTable
	Unit      *Unit   // the first that uses it and has a directory, or else the first; nil for none
	Users     int     // how many units do
	Files     []*File // by number; nil for 0 before version 5
	Sequences []*Sequence
	Discarded []*Sequence // of code that a linker discarded; not among the Sequences

	reading, skimming step
	skimmed           []*Sequence
	spellings         []string // of the Files' paths, with any "." and ".." left in
}

// File returns the file with a number, or nil. The table may be nil.
func (t *Table) File(number uint64) *File {
	if t == nil || number >= uint64(len(t.Files)) {
		return nil
	}
	return t.Files[number]
}

// Spelling returns the path of one of the table's files as the table has it.
func (t *Table) Spelling(f *File) string {
	if t != nil {
		if number := slices.Index(t.Files, f); number >= 0 {
			return t.spellings[number]
		}
	}
	return ""
}

// Sequence is a run of rows over contiguous code.
type Sequence struct {
	ranges.Range
	Table *Table
	Rows  []Row // without the one that ends the sequence
	// Closed is false if the table stops before the sequence's end. Sorted is
	// false if an address falls. Lookups use only sequences with both.
	Closed, Sorted bool

	calls []inlineSpan // by row
	// resumes is set if the sequence is skimmed. It then has only some rows, whose File is a number in the table.
	resumes []dwarfread.Resume
}

// Row is one row of a line table. Its File is an index in Program.Files, or -1
// if the table has no such file.
type Row = dwarfread.Row

// Position returns where in the source a row is.
func (p *Program) Position(r Row) Position {
	pos := Position{Line: int(r.Line), Column: int(r.Column)}
	if r.File >= 0 {
		p.mu.Lock()
		pos.File = p.Files[r.File]
		p.mu.Unlock()
	}
	return pos
}

// positionAt returns the position and the discriminator at pc. That is in row i, or in one that was skimmed over after it.
func (p *Program) positionAt(s *Sequence, i int, pc uint64) (Position, uint32) {
	if s.resumes == nil {
		return p.Position(s.Rows[i]), s.Rows[i].Discriminator
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	row := s.Table.RowFrom(s.Rows[i], s.resumes[i], pc)
	return Position{s.Table.File(uint64(row.File)), int(row.Line), int(row.Column)}, row.Discriminator
}

// RowRange returns the code that row i covers.
func (s *Sequence) RowRange(i int) ranges.Range {
	if i+1 < len(s.Rows) {
		return ranges.Range{Low: s.Rows[i].PC, High: s.Rows[i+1].PC}
	}
	return ranges.Range{Low: s.Rows[i].PC, High: s.High}
}

// RowAt returns the sequence that holds pc, or nil, and the row that applies:
// the last of several at one address.
func (p *Program) RowAt(pc uint64) (*Sequence, int) {
	_ = p.LoadAll() // there are then no rows
	return rowAt(p.sequenceAt, pc)
}

func rowAt(sequences ranges.Index[*Sequence], pc uint64) (*Sequence, int) {
	s := sequences.At(pc)
	if s == nil {
		return nil, 0
	}
	// Rows are spread about evenly, so widening from a guess touches far less
	// memory than bisecting them all.
	last := len(s.Rows) - 1
	low := min(int(float64(pc-s.Low)/float64(s.High-s.Low)*float64(last)), last)
	high := low + 1
	for step := 4; s.Rows[low].PC > pc; step *= 2 {
		low, high = max(low-step, 0), low
	}
	for step := 4; high <= last && s.Rows[high].PC <= pc; step *= 2 {
		low, high = high, min(high+step, last+1)
	}
	return s, low + sort.Search(high-low-1, func(i int) bool { return s.Rows[low+1+i].PC > pc })
}

// RowsIn yields the rows that start in r, in order of PC.
func (p *Program) RowsIn(r ranges.Range) iter.Seq2[*Sequence, int] {
	return func(yield func(*Sequence, int) bool) {
		_ = p.LoadAll() // there are then no rows
		for _, piece := range p.sequenceAt.Overlapping(r) {
			s, low, high := piece.Value, max(piece.Low, r.Low), min(piece.High, r.High)
			i := sort.Search(len(s.Rows), func(i int) bool { return s.Rows[i].PC >= low })
			for ; i < len(s.Rows) && s.Rows[i].PC < high; i++ {
				if !yield(s, i) {
					return
				}
			}
		}
	}
}

// findTables returns one file's line tables, unread, and gives its units theirs.
func (p *Program) findTables(s *dwarfread.Sections, units []*Unit) ([]*Table, error) {
	framings, err := dwarfread.LineTables(s, p.reader.budget)
	if err != nil {
		return nil, err
	}
	tables := make([]*Table, len(framings))
	byOffset := map[uint64]*Table{}
	for i, framing := range framings {
		tables[i] = &Table{LineTable: framing}
		byOffset[uint64(framing.Offset)] = tables[i]
	}
	for _, u := range units {
		root := p.reader.decode(0, u, u.RootEntry)
		f := root.field(dwarf.AttrStmtList)
		if f == nil {
			continue
		}
		offset, ok := f.SectionOffset()
		t := byOffset[offset]
		if !ok || t == nil {
			p.reader.note(defect.Reference, root, "DW_AT_stmt_list is %#x, where no line table starts", offset)
			continue
		}
		// A type unit may come first, and has no directory.
		if t.Unit == nil || t.Unit.directory == "" && u.directory != "" {
			t.Unit = u
		}
		u.Table = t
		t.Users++
	}
	return tables, nil
}

// readTable reads a table's files and rows, unless it has.
func (p *Program) readTable(t *Table) error {
	return p.once(&t.reading, func() (err error) {
		t.Sequences, err = p.decodeTable(t, t.Read)
		if err != nil {
			return err
		}
		for _, s := range t.Sequences {
			for i := range s.Rows {
				s.Rows[i].File = t.fileIndex(s.Rows[i].File)
			}
		}
		for _, address := range t.Addresses {
			p.checkApart(".debug_line", address)
		}
		p.readInlineSpans(t)
		t.Sequences, t.Discarded = p.setDiscardedAside(t.Sequences)
		return nil
	})
}

// skimTable fills t.skimmed.
func (p *Program) skimTable(t *Table) error {
	return p.once(&t.skimming, func() (err error) {
		if p.Spec().Consumers.InlinedCallOpcode != 0 { // one row may then refer to any other
			err = p.readTable(t)
			t.skimmed = t.Sequences
			return err
		}
		t.skimmed, err = p.decodeTable(t, t.Skim)
		t.skimmed, _ = p.setDiscardedAside(t.skimmed)
		return err
	})
}

// needFiles fills t.Files. The table may be nil.
func (p *Program) needFiles(t *Table) error {
	switch {
	case t == nil:
		return nil
	case t.reading.done || !p.onDemand:
		return p.readTable(t)
	}
	return p.skimTable(t)
}

// fileIndex returns the index in Program.Files of the file with a number, or -1.
func (t *Table) fileIndex(number int32) int32 {
	if f := t.File(uint64(number)); f != nil {
		return f.Index
	}
	return -1
}

// decodeTable fills t.Files, and returns the sequences that read gives.
func (p *Program) decodeTable(t *Table, read func(*dwarfread.Lines) error) ([]*Sequence, error) {
	lines := &p.reader.lines
	err := read(lines)
	if err == nil && t.Files == nil {
		err = p.addFiles(t, lines)
	}
	if err != nil {
		return nil, err
	}
	sequences, pointers := make([]Sequence, len(lines.Sequences)), make([]*Sequence, len(lines.Sequences))
	for n, from := range lines.Sequences {
		s := &sequences[n]
		*s = Sequence{Range: ranges.Range{Low: from.Low, High: from.High}, Table: t, Rows: lines.Rows[from.First:from.End:from.End], Closed: from.Closed, Sorted: from.Sorted}
		if len(lines.Resumes) > 0 {
			s.resumes = lines.Resumes[from.First:from.End]
		}
		pointers[n] = s
	}
	return pointers, nil
}

// checkApart refuses to guess which of several kernels at one address a
// field means. Where 0 marks discarded code, one with no relocation means none.
func (p *Program) checkApart(section string, address dwarfread.Span) {
	if !p.Image.Moved {
		return
	}
	if r := p.Image.Debug(section).RelocationAt(address.Offset); r == nil && !p.MayBeDiscarded(ranges.Range{}) || r != nil && r.Target != nil && !r.Target.IsCode() {
		p.reader.faults = append(p.reader.faults, defect.At(defect.Unrelocated, section, address.Offset,
			"kernels share an address, and no relocation says which of them is meant"))
	}
}
