package model

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"iter"
	"path"
	"slices"
	"sort"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// File is a source file.
type File struct {
	Path  string // joined to its directory
	Index int32  // in Program.Files
	// MD5 and Source are empty unless a line table has them.
	MD5, Source []byte
}

// Table is a line table.
type Table struct {
	*dwarfread.LineTable
	Unit      *Unit   // the first that uses it and has a directory, or else the first; nil for none
	Users     int     // how many units do
	Files     []*File // by number; nil for 0 before version 5
	Sequences []*Sequence
	Discarded []*Sequence // of code that a linker discarded; not among the Sequences

	reading   step
	spellings []string // of the Files' paths, with any "." and ".." left in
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
	return p.partFor(pc).rowAt(pc)
}

func (pt *part) rowAt(pc uint64) (*Sequence, int) {
	s := pt.sequenceAt.At(pc)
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
		pt := &p.whole
		if near := p.partAt.From(r.Low); len(near) > 0 && near[0].Low <= r.Low && r.High <= near[0].High {
			pt = near[0].Value
		}
		for _, piece := range p.load(pt).sequenceAt.Overlapping(r) {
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

// readTable reads a table's files and rows, unless it has. The table may be nil.
func (p *Program) readTable(t *Table) error {
	if t == nil {
		return nil
	}
	return p.once(&t.reading, func() error {
		lines := &p.reader.lines
		if err := t.Read(lines); err != nil {
			return err
		}
		if err := p.addFiles(t, lines); err != nil {
			return err
		}
		p.addSequences(t, lines)
		for _, address := range t.Addresses {
			p.checkApart(".debug_line", address)
		}
		p.readInlineSpans(t)
		p.setDiscardedAside(t)
		return nil
	})
}

func (p *Program) addSequences(t *Table, lines *dwarfread.Lines) {
	sequences := make([]Sequence, len(lines.Sequences))
	for n, from := range lines.Sequences {
		s := &sequences[n]
		*s = Sequence{Range: ranges.Range{Low: from.Low, High: from.High}, Table: t, Rows: lines.Rows[from.First:from.End:from.End], Closed: from.Closed, Sorted: true}
		for i := range s.Rows {
			row := &s.Rows[i]
			if f := t.File(uint64(row.File)); f != nil {
				row.File = f.Index
			} else {
				row.File = -1
			}
			s.Sorted = s.Sorted && row.PC <= s.RowRange(i).High
		}
		t.Sequences = append(t.Sequences, s)
	}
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

// directories returns a table's directories by number, each joined to the first.
func (p *Program) directories(t *Table, lines *dwarfread.Lines) ([]string, error) {
	var first string
	if t.Unit != nil {
		first = t.Unit.directory
	}
	directories := make([]string, len(lines.Directories))
	for number, name := range lines.Directories {
		if number == 0 {
			first = cmp.Or(string(name), first)
			directories[0] = first
		} else {
			directories[number] = join(first, string(name))
		}
		if err := p.reader.budget.Spend(len(directories[number])); err != nil {
			return nil, err
		}
	}
	return directories, nil
}

func (p *Program) addFiles(t *Table, lines *dwarfread.Lines) error {
	directories, err := p.directories(t, lines)
	if err != nil {
		return err
	}
	t.Files, t.spellings = make([]*File, len(lines.Files)), make([]string, len(lines.Files))
	for number, from := range lines.Files {
		if number == 0 && t.Version < 5 {
			continue
		}
		name := join(directories[from.Directory], string(from.Name))
		if err := p.reader.budget.Spend(len(name)); err != nil {
			return err
		}
		joined := len(name) > len(from.Name)
		if p.Image.Machine == elf.EM_CUDA {
			name = unescapeCubinPath(name)
		}
		t.spellings[number] = name
		if joined && !isWindows(name) {
			name = path.Clean(name)
		}
		f := p.reader.files[name]
		if f == nil {
			f = &File{Path: name, Index: int32(len(p.Files))}
			p.reader.files[name], p.Files = f, append(p.Files, f)
		}
		if len(f.Source) == 0 && t.Version >= 5 {
			f.MD5, f.Source = from.MD5, from.Source
		}
		t.Files[number] = f
	}
	return nil
}

// join joins paths of the machine that compiled, which may not be this one's kind.
func join(directory, name string) string {
	switch {
	case directory == "" || strings.HasPrefix(name, "/") || isWindows(name):
		return name
	case isWindows(directory):
		return strings.TrimRight(directory, `\/`) + `\` + name
	}
	return directory + "/" + name
}

func isWindows(name string) bool {
	return strings.HasPrefix(name, `\`) || len(name) > 1 && name[1] == ':'
}
