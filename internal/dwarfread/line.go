package dwarfread

import (
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/limit"
)

// fileCost is the memory that a directory or a file takes besides its name.
const fileCost = 128

// maxSpareRows bounds the room that is made for the rows of tables not yet read.
const maxSpareRows = 1 << 16

// LineTable is one table of .debug_line. Only its Offset is known until Read or Skim is called.
type LineTable struct {
	Format     // AddressSize is 0 in an old table that sets no address
	Offset int // of the header
	// FileTable and Program are the offsets of the directories and of the first opcode.
	FileTable, Program int

	DefaultIsStmt bool
	LineBase      int8
	LineRange     uint8
	OpcodeBase    int
	MinLength     int // minimum_instruction_length
	// HeaderTail holds the bytes between the file table and the program.
	HeaderTail   []byte
	Addresses    []Span // operands of DW_LNE_set_address
	Strings      []Span // offsets into .debug_str
	LineStrings  []Span // offsets into .debug_line_str
	DefinesFiles bool   // the program adds files to those of the header
	Extensions   []LineExtension

	body          cursor.Cursor
	sections      *Sections
	budget        *limit.Budget
	skimming      bool
	maxOperations uint64 // in an instruction
	operandCounts []byte // of the standard opcodes, from 1
}

// Lines is what a table holds. It may be used again for the next table,
// which leaves the Rows of this one as they are.
type Lines struct {
	// Directories and Files are by number. Before version 5, number 0 of each is empty.
	Directories [][]byte
	Files       []LineFile
	Rows        []Row
	Resumes     []Resume // one for each row, from [LineTable.Skim]
	Sequences   []LineSequence
}

// LineFile is what a table says of a file.
type LineFile struct {
	Name       []byte
	Directory  uint64
	Time, Size uint64 // 0 if not known
	MD5        []byte // nil for none
	Source     []byte // empty for none
}

// LineTables finds the tables of .debug_line.
func LineTables(s *Sections, budget *limit.Budget) ([]*LineTable, error) {
	var tables []*LineTable
	for c := cursor.New(s.Line); c.Left() > 0; {
		t := &LineTable{Offset: c.Pos(), sections: s, budget: budget}
		t.body, t.OffsetSize = c.Record()
		if c.Failed() {
			return nil, t.headerFault("the table's length runs past the end of the section")
		}
		if t.body.Left() > 0 { // otherwise it is padding
			tables = append(tables, t)
		}
	}
	return tables, nil
}

// Read decodes the table into lines.
func (t *LineTable) Read(lines *Lines) error { return t.read(lines, 1) }

// Skim is [LineTable.Read], but keeps only some of the rows. [LineTable.RowFrom] finds the others.
func (t *LineTable) Skim(lines *Lines) error { return t.read(lines, skimStep) }

func (t *LineTable) read(lines *Lines, step int) error {
	*lines = Lines{lines.Directories[:0], lines.Files[:0], lines.Rows[len(lines.Rows):], lines.Resumes[len(lines.Resumes):], lines.Sequences[:0]}
	t.Addresses, t.Strings, t.LineStrings, t.Extensions = nil, t.Strings[:0], t.LineStrings[:0], nil
	// Few rows take under 2 bytes. Room that is left over goes to the next table.
	if rows := t.body.Left() / 2 / step; cap(lines.Rows) < rows {
		lines.Rows = make([]Row, 0, max(rows, min(len(t.sections.Line)/4, maxSpareRows)/step))
	}
	if step > 1 {
		lines.Resumes = slices.Grow(lines.Resumes, cap(lines.Rows))
	}
	c := t.body
	t.skimming = step > 1
	if err := t.readHeader(&c, lines); err != nil {
		return err
	}
	return t.readProgram(c, lines, step)
}

func (t *LineTable) headerFault(format string, args ...any) error {
	return defect.At(defect.LineHeader, ".debug_line", t.Offset, format, args...)
}

// readHeader leaves c at the program.
func (t *LineTable) readHeader(c *cursor.Cursor, lines *Lines) error {
	t.Version = int(c.Uint(2))
	if t.Version < 2 || t.Version > 5 {
		return t.headerFault("line table version %d is not one of 2 to 5", t.Version)
	}
	if t.Version >= 5 {
		t.AddressSize = int(c.U8())
		if !validAddressSize(t.AddressSize) || c.U8() != 0 {
			return t.headerFault("addresses must have 4 or 8 bytes and no segment selector")
		}
	}
	length := c.Uint(t.OffsetSize)
	h := c.Sub(length)
	if c.Failed() {
		return t.headerFault("header_length %#x runs past the end of the table", length)
	}
	err := t.readParameters(&h)
	t.FileTable, t.Program = h.Pos(), c.Pos()
	switch {
	case err != nil:
	case t.Version >= 5:
		err = t.readDescribedFiles(&h, lines)
	default:
		err = t.readPlainFiles(&h, lines)
	}
	if err == nil && h.Failed() {
		err = t.headerFault("the directories and files run past header_length %#x", length)
	}
	t.HeaderTail = h.Rest()
	return err
}

// standardOperands counts the operands of opcodes 1 to 12.
var standardOperands = []byte{0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1}

func (t *LineTable) readParameters(h *cursor.Cursor) error {
	t.MinLength = int(h.U8())
	t.maxOperations = 1
	if t.Version >= 4 {
		t.maxOperations = uint64(h.U8())
	}
	t.DefaultIsStmt = h.U8() != 0
	t.LineBase = int8(h.U8())
	t.LineRange = h.U8()
	t.OpcodeBase = int(h.U8())
	switch {
	case h.Failed():
		return t.headerFault("header_length is too small for a header")
	case t.MinLength == 0:
		return t.headerFault("minimum_instruction_length is 0")
	case t.maxOperations == 0:
		return t.headerFault("maximum_operations_per_instruction is 0")
	case t.LineRange == 0:
		return t.headerFault("line_range is 0")
	case t.OpcodeBase == 0:
		return t.headerFault("opcode_base is 0")
	}
	t.operandCounts = h.Bytes(uint64(t.OpcodeBase - 1))
	for i, count := range t.operandCounts[:min(len(t.operandCounts), len(standardOperands))] {
		// Producers disagree on whether a fixed-size operand counts.
		if count != standardOperands[i] && i+1 != dw.LNSFixedAdvancePC {
			return t.headerFault("standard opcode %d is given %d operands, not %d", i+1, count, standardOperands[i])
		}
	}
	return nil
}

// readPlainFiles reads the directories and files of versions 2 to 4.
func (t *LineTable) readPlainFiles(h *cursor.Cursor, lines *Lines) error {
	lines.Directories = append(lines.Directories, nil)
	lines.Files = append(lines.Files, LineFile{})
	for dir := h.CString(); len(dir) > 0; dir = h.CString() {
		lines.Directories = append(lines.Directories, dir)
	}
	for name := h.CString(); len(name) > 0; name = h.CString() {
		if err := t.readPlainFile(h, name, lines); err != nil {
			return err
		}
	}
	return nil
}

// readPlainFile reads what follows a file's name.
func (t *LineTable) readPlainFile(c *cursor.Cursor, name []byte, lines *Lines) error {
	file := LineFile{Name: name, Directory: c.ULEB(), Time: c.ULEB(), Size: c.ULEB()}
	return t.addFile(file, lines)
}

func (t *LineTable) addFile(file LineFile, lines *Lines) error {
	if file.Directory >= uint64(len(lines.Directories)) {
		return t.headerFault("file %q lies in directory %d of %d", file.Name, file.Directory, len(lines.Directories))
	}
	lines.Files = append(lines.Files, file)
	return t.budget.Spend(fileCost)
}

type content struct {
	kind uint64
	AttrSpec
}

// readDescribedFiles reads the directories and files of version 5.
func (t *LineTable) readDescribedFiles(h *cursor.Cursor, lines *Lines) error {
	for _, isFile := range []bool{false, true} {
		contents, err := t.readContents(h)
		if err != nil {
			return err
		}
		count := h.ULEB()
		if count > uint64(h.Left()) || count > 0 && len(contents) == 0 {
			return t.headerFault("%d directories or files do not fit in the header", count)
		}
		for range count {
			file, err := t.readDescribed(h, contents)
			if err != nil || h.Failed() {
				return err
			}
			if isFile {
				err = t.addFile(file, lines)
			} else {
				lines.Directories = append(lines.Directories, file.Name)
				err = t.budget.Spend(fileCost)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *LineTable) readContents(h *cursor.Cursor) ([]content, error) {
	var contents []content
	for range h.U8() {
		kind, form := h.ULEB(), h.ULEB()
		if h.Failed() {
			break
		}
		spec, _ := t.specOf(form)
		if !contentForms[spec.Form] {
			return nil, t.headerFault("form %#x cannot be read in a file table", form)
		}
		contents = append(contents, content{kind, spec})
	}
	return contents, nil
}

// contentForms are the forms that a file table can have without a unit to give them meaning.
var contentForms = [dw.FormAddrx4 + 1]bool{
	dw.FormString: true, dw.FormStrp: true, dw.FormLineStrp: true, dw.FormUdata: true, dw.FormBlock: true,
	dw.FormData1: true, dw.FormData2: true, dw.FormData4: true, dw.FormData8: true, dw.FormData16: true,
}

func (t *LineTable) readDescribed(h *cursor.Cursor, contents []content) (file LineFile, err error) {
	for _, c := range contents {
		at := Span{h.Pos(), t.OffsetSize}
		number, data := c.read(h)
		if !h.Failed() && (c.Form == dw.FormStrp || c.Form == dw.FormLineStrp) {
			section, fields := t.sections.Str, &t.Strings
			if c.Form == dw.FormLineStrp {
				section, fields = t.sections.LineStr, &t.LineStrings
			}
			text, ok := StringAt(section, number)
			if !ok {
				return file, defect.At(defect.String, ".debug_line", at.Offset, "string offset %#x leads to no string", number)
			}
			data = text
			if !t.skimming {
				*fields = append(*fields, at)
			}
		}
		if err := t.budget.Spend(len(data)); err != nil {
			return file, err
		}
		switch c.kind {
		case dw.LNCTPath:
			file.Name = data
		case dw.LNCTDirectoryIndex:
			file.Directory = number
		case dw.LNCTTimestamp:
			file.Time = number
		case dw.LNCTSize:
			file.Size = number
		case dw.LNCTMD5:
			file.MD5 = data
		case dw.LNCTLLVMSource:
			file.Source = data
		}
	}
	return file, nil
}
