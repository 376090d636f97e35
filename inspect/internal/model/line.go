package model

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"io"
	"iter"
	"path"
	"sort"
	"strings"

	"github.com/dwarfgen/dwarfgen/inspect/internal/fault"
	"github.com/dwarfgen/dwarfgen/inspect/internal/scan"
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
	*scan.LineTable
	Unit      *Unit   // the first that uses it; nil for none
	Users     int     // how many units do
	Files     []*File // by number; nil for 0 before version 5
	Sequences []*Sequence

	startsAtZero bool // a sequence may be of discarded code
	dropped      bool // and those have been removed
}

// File returns the file with a number, or nil. The table may be nil.
func (t *Table) File(number uint64) *File {
	if t == nil || number >= uint64(len(t.Files)) {
		return nil
	}
	return t.Files[number]
}

// Sequence is a run of rows over contiguous code.
type Sequence struct {
	Range
	Table *Table
	Rows  []Row // without the one that ends the sequence
	// Closed is false if the table stops before the sequence's end. Sorted is
	// false if an address falls. Lookups use only sequences with both.
	Closed, Sorted bool

	first int          // index of the first row among the table's
	calls []inlineSpan // by row
}

// Row is one row of a line table.
type Row struct {
	PC           uint64
	File         int32 // index in Program.Files; -1 if the table has no such file
	Line, Column int32
	IsStmt       bool
	PrologueEnd  bool
}

// Position returns where in the source a row is.
func (p *Program) Position(r Row) Position {
	pos := Position{Line: int(r.Line), Column: int(r.Column)}
	if r.File >= 0 {
		pos.File = p.Files[r.File]
	}
	return pos
}

// RowRange returns the code that row i covers.
func (s *Sequence) RowRange(i int) Range {
	if i+1 < len(s.Rows) {
		return Range{s.Rows[i].PC, s.Rows[i+1].PC}
	}
	return Range{s.Rows[i].PC, s.High}
}

// RowAt returns the sequence that holds pc, or nil, and the row that applies:
// the last of several at one address.
func (p *Program) RowAt(pc uint64) (*Sequence, int) {
	s := p.sequenceAt.At(pc)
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
func (p *Program) RowsIn(r Range) iter.Seq2[*Sequence, int] {
	return func(yield func(*Sequence, int) bool) {
		for _, piece := range p.sequenceAt.From(r.Low) {
			if piece.Low >= r.High {
				return
			}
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

func (p *Program) readTables(budget *fault.Budget) error {
	framings, err := scan.LineTables(&p.Sections, budget)
	if err != nil {
		return err
	}
	byOffset := map[int64]*Table{}
	for _, framing := range framings {
		t := &Table{LineTable: framing}
		p.Tables, byOffset[int64(t.Offset)] = append(p.Tables, t), t
	}
	for _, u := range p.Units {
		offset, ok := u.Root.Val(dwarf.AttrStmtList).(int64)
		if u.Table = byOffset[offset]; !ok {
			u.Table = nil
		} else if u.Table == nil {
			p.reader.note(fault.Reference, entry{u.Root, u}, "DW_AT_stmt_list is %#x, where no line table starts", offset)
		} else {
			u.Table.Unit, u.Table.Users = cmp.Or(u.Table.Unit, u), u.Table.Users+1
		}
	}
	r := tableReader{program: p, budget: budget, files: map[string]*File{}}
	var pieces []Piece[*Sequence]
	for _, t := range p.Tables {
		if err := r.read(t); err != nil {
			return err
		}
		for _, address := range t.Addresses {
			p.checkApart(".debug_line", address)
		}
		p.readInlineSpans(t)
		for _, s := range t.Sequences {
			if p.MayBeDiscarded(s.Range) {
				t.startsAtZero = true
			} else if s.Closed && s.Sorted {
				pieces = append(pieces, Piece[*Sequence]{s.Range, s})
			}
		}
	}
	p.sequenceAt = NewIndex(pieces)
	return nil
}

// checkApart refuses to guess which of several kernels at one address a
// field means.
func (p *Program) checkApart(section string, address scan.Span) {
	if !p.Image.Moved {
		return
	}
	if r := p.Image.Debug(section).RelocationAt(address.Offset); r == nil || r.Target != nil && !r.Target.IsCode() {
		p.Faults = append(p.Faults, fault.At(fault.Unrelocated, section, address.Offset,
			"kernels share an address, and no relocation says which of them is meant"))
	}
}

type tableReader struct {
	program *Program
	budget  *fault.Budget
	files   map[string]*File
}

func (r *tableReader) read(t *Table) error {
	var directory string
	if t.Unit != nil {
		directory, _ = t.Unit.Root.Val(dwarf.AttrCompDir).(string)
	}
	if err := r.budget.SpendEach(t.Paths, len(directory)); err != nil {
		return err
	}
	return fault.Guard(fault.LineProgram, ".debug_line", uint64(t.Offset), func() error {
		lines, err := r.open(t, directory)
		if err != nil {
			return err
		}
		indexes := map[*dwarf.LineFile]int32{}
		// The program may define more files, so they are noted as they appear.
		return t.readRows(lines, func(f *dwarf.LineFile) int32 {
			r.noteFiles(t, lines.Files(), directory, indexes)
			if f == nil {
				return -1
			}
			return indexes[f]
		})
	})
}

// open has debug/dwarf read a table through a stand-in unit, since a file may
// have line tables and no units, as nvcc's -lineinfo cubins do.
func (r *tableReader) open(t *Table, directory string) (*dwarf.LineReader, error) {
	const rootOffset = 11
	s := &r.program.Sections
	d, err := newData(&scan.Sections{
		Info:   []byte{8, 0, 0, 0, 4, 0, 0, 0, 0, 0, byte(cmp.Or(t.AddressSize, 8)), 0},
		Abbrev: []byte{0}, Line: s.Line, Str: s.Str, LineStr: s.LineStr,
	})
	if err != nil {
		return nil, err
	}
	return d.LineReader(&dwarf.Entry{Offset: rootOffset, Field: []dwarf.Field{
		{Attr: dwarf.AttrStmtList, Val: int64(t.Offset)},
		{Attr: dwarf.AttrCompDir, Val: directory},
	}})
}

func (r *tableReader) noteFiles(t *Table, files []*dwarf.LineFile, directory string, indexes map[*dwarf.LineFile]int32) {
	for number := len(t.Files); number < len(files); number++ {
		if files[number] == nil {
			t.Files = append(t.Files, nil)
			continue
		}
		name := t.fullPath(number, files[number].Name, directory)
		f := r.files[name]
		if f == nil {
			f = &File{Path: name, Index: int32(len(r.program.Files))}
			r.files[name], r.program.Files = f, append(r.program.Files, f)
		}
		if number < len(t.Described) && len(f.Source) == 0 {
			f.MD5, f.Source = t.Described[number].MD5, t.Described[number].Source
		}
		t.Files, indexes[files[number]] = append(t.Files, f), f.Index
	}
}

// fullPath redoes debug/dwarf's joining for version 5, where it puts a
// directory before an absolute name and none before a relative directory.
func (t *Table) fullPath(number int, joined, directory string) string {
	if number >= len(t.Described) {
		return joined
	}
	f := t.Described[number]
	name := string(f.Name)
	if f.Directory < uint64(len(t.Directories)) {
		name = join(string(t.Directories[f.Directory]), name)
		if f.Directory == 0 {
			return name
		}
		directory = cmp.Or(string(t.Directories[0]), directory)
	}
	return join(directory, name)
}

// join joins paths of the machine that compiled, which may not be this one's kind.
func join(directory, name string) string {
	switch {
	case directory == "" || strings.HasPrefix(name, "/") || isWindows(name):
		return name
	case isWindows(directory):
		return strings.TrimRight(directory, `\/`) + `\` + name
	}
	return path.Join(directory, name)
}

func isWindows(name string) bool {
	return strings.HasPrefix(name, `\`) || len(name) > 1 && name[1] == ':'
}

func (t *Table) readRows(lines *dwarf.LineReader, indexOf func(*dwarf.LineFile) int32) error {
	rows := make([]Row, 0, t.Rows)
	s := &Sequence{Table: t, Sorted: true}
	var e dwarf.LineEntry
	var file *dwarf.LineFile
	fileIndex := indexOf(nil)
	for n := 0; ; n++ {
		if err := lines.Next(&e); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if n == s.first {
			s.Low, s.High = e.Address, e.Address
			t.Sequences = append(t.Sequences, s)
		}
		s.Sorted, s.High = s.Sorted && e.Address >= s.High, e.Address
		if e.EndSequence {
			s.Rows, rows, s.Closed = rows, rows[len(rows):], true
			s = &Sequence{Table: t, Sorted: true, first: n + 1}
			continue
		}
		if e.File != file {
			file, fileIndex = e.File, indexOf(e.File)
		}
		rows = append(rows, Row{e.Address, fileIndex, clamp32(int64(e.Line)), clamp32(int64(e.Column)), e.IsStmt, e.PrologueEnd})
	}
	s.Rows = rows
	indexOf(nil)
	return nil
}
