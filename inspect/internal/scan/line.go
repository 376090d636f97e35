package scan

import (
	"github.com/dwarfgen/dwarfgen/inspect/internal/fault"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
)

// fileCost is the memory that a file table entry takes besides its name.
const fileCost = 128

// LineTable is one table of .debug_line, with what debug/dwarf passes over.
type LineTable struct {
	Format         // AddressSize is 0 in an old table that sets no address
	Offset     int // of the header
	OpcodeBase int
	MinLength  int // minimum_instruction_length
	// HeaderTail holds the bytes between the file table and the program.
	HeaderTail []byte
	// Directories and Described are the directories and files of a version 5 header.
	Directories [][]byte
	Described   []LineFile
	// Paths counts the directories and files, and Rows the rows.
	Paths, Rows int
	Addresses   []Span // operands of DW_LNE_set_address
	Strings     []Span // offsets into the string sections
	Extensions  []LineExtension

	sections   *Sections
	budget     *fault.Budget
	longestDir int
}

// LineFile is what a version 5 table says of a file.
type LineFile struct {
	Name      []byte
	Directory uint64
	MD5       []byte // nil for none
	Source    []byte // empty for none
}

// LineExtension is a vendor's extended opcode in a line program.
type LineExtension struct {
	Opcode   uint8
	Row      int       // index of the next row
	Operands [2]uint64 // its first bytes, read as ULEB128 numbers
}

// LineTables scans .debug_line.
func LineTables(s *Sections, budget *fault.Budget) ([]*LineTable, error) {
	var tables []*LineTable
	for c := cursor.New(s.Line); c.Left() > 0; {
		t := &LineTable{Offset: c.Pos(), sections: s, budget: budget}
		body, offsetSize := c.Record()
		if c.Failed() {
			return nil, t.headerFault("the table's length runs past the end of the section")
		}
		if body.Left() == 0 {
			continue // padding
		}
		t.OffsetSize = offsetSize
		operandCounts, err := t.readHeader(&body)
		if err == nil {
			err = t.readProgram(&body, operandCounts)
		}
		if err != nil {
			return nil, err
		}
		tables = append(tables, t)
	}
	return tables, nil
}

func (t *LineTable) headerFault(format string, args ...any) error {
	return fault.At(fault.LineHeader, ".debug_line", t.Offset, format, args...)
}

// readHeader leaves c at the program, and returns how many operands each
// standard opcode has, from opcode 1.
func (t *LineTable) readHeader(c *cursor.Cursor) (operandCounts []byte, err error) {
	t.Version = int(c.Uint(2))
	if t.Version < 2 || t.Version > 5 {
		return nil, t.headerFault("line table version %d is not one of 2 to 5", t.Version)
	}
	if t.Version >= 5 {
		if t.AddressSize = int(c.U8()); !validAddressSize(t.AddressSize) || c.U8() != 0 {
			return nil, t.headerFault("addresses must have 4 or 8 bytes and no segment selector")
		}
	}
	length := c.Uint(t.OffsetSize)
	header := c.Sub(length)
	if c.Failed() {
		return nil, t.headerFault("header_length %#x runs past the end of the table", length)
	}
	h := &header
	if operandCounts, err = t.readParameters(h); err != nil {
		return nil, err
	}
	if t.Version >= 5 {
		err = t.readDescribedFiles(h)
	} else {
		err = t.readPlainFiles(h)
	}
	if err == nil && h.Failed() {
		err = t.headerFault("the directories and files run past header_length %#x", length)
	}
	t.HeaderTail = h.Rest()
	return operandCounts, err
}

// standardOperands counts the operands of opcodes 1 to 12.
var standardOperands = []byte{0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1}

func (t *LineTable) readParameters(h *cursor.Cursor) (operandCounts []byte, err error) {
	minLength, maxOps := h.U8(), uint8(1)
	if t.Version >= 4 {
		maxOps = h.U8()
	}
	h.Bytes(2) // default_is_stmt and line_base
	lineRange := h.U8()
	t.OpcodeBase, t.MinLength = int(h.U8()), int(minLength)
	switch {
	case h.Failed():
		return nil, t.headerFault("header_length is too small for a header")
	case minLength == 0:
		return nil, t.headerFault("minimum_instruction_length is 0")
	case maxOps == 0:
		return nil, t.headerFault("maximum_operations_per_instruction is 0")
	case lineRange == 0:
		return nil, t.headerFault("line_range is 0")
	case t.OpcodeBase == 0:
		return nil, t.headerFault("opcode_base is 0")
	}
	operandCounts = h.Bytes(uint64(t.OpcodeBase - 1))
	for i := range min(len(operandCounts), len(standardOperands)) {
		// Producers disagree on whether a fixed-size operand counts.
		if operandCounts[i] != standardOperands[i] && i+1 != opFixedAdvance {
			return nil, t.headerFault("standard opcode %d is given %d operands, not %d", i+1, operandCounts[i], standardOperands[i])
		}
	}
	return operandCounts, nil
}

func (t *LineTable) readPlainFiles(h *cursor.Cursor) error {
	directories := uint64(1)
	for dir := h.CString(); len(dir) > 0; dir = h.CString() {
		t.longestDir = max(t.longestDir, len(dir))
		directories++
		t.Paths++
	}
	for name := h.CString(); len(name) > 0; name = h.CString() {
		if dir := h.ULEB(); dir >= directories {
			return t.headerFault("file %q lies in directory %d of %d", name, dir, directories)
		}
		h.ULEB()
		h.ULEB()
		if err := t.countPath(name); err != nil {
			return err
		}
	}
	return nil
}

// countPath charges for a name that will be joined to a directory.
func (t *LineTable) countPath(name []byte) error {
	t.Paths++
	return t.budget.Spend(fileCost + t.longestDir + len(name))
}

// DW_LNCT codes.
const (
	contentPath      = 1
	contentDirectory = 2
	contentMD5       = 5
	contentSource    = 0x2001 // DW_LNCT_LLVM_source
)

type content struct {
	kind uint64
	form Form
}

// readDescribedFiles reads the directories and files of version 5.
func (t *LineTable) readDescribedFiles(h *cursor.Cursor) error {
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
				t.Described = append(t.Described, file)
			} else {
				t.Directories = append(t.Directories, file.Name)
				t.longestDir = max(t.longestDir, len(file.Name))
			}
			if err := t.countPath(file.Name); err != nil {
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
		if !knownForm(form) || !contentForms[Form(form)] {
			return nil, t.headerFault("form %#x cannot be read in a file table", form)
		}
		contents = append(contents, content{kind, Form(form)})
	}
	return contents, nil
}

// contentForms are the forms that debug/dwarf reads in a file table.
var contentForms = map[Form]bool{
	FormString: true, FormStrp: true, FormLineStrp: true, FormUdata: true, FormBlock: true,
	FormData1: true, FormData2: true, FormData4: true, FormData8: true, FormData16: true,
}

func (t *LineTable) readDescribed(h *cursor.Cursor, contents []content) (file LineFile, err error) {
	for _, c := range contents {
		at := Span{h.Pos(), t.OffsetSize}
		number, data := readValue(h, c.form, &t.Format)
		if !h.Failed() && (c.form == FormStrp || c.form == FormLineStrp) {
			section, ok := t.sections.Str, false
			if c.form == FormLineStrp {
				section = t.sections.LineStr
			}
			if data, ok = StringAt(section, number); !ok {
				return file, fault.At(fault.String, ".debug_line", at.Offset, "string offset %#x leads to no string", number)
			}
			t.Strings = append(t.Strings, at)
		}
		if err := t.budget.Spend(len(data)); err != nil {
			return file, err
		}
		switch c.kind {
		case contentPath:
			file.Name = data
		case contentDirectory:
			file.Directory = number
		case contentMD5:
			file.MD5 = data
		case contentSource:
			file.Source = data
		}
	}
	return file, nil
}

// DW_LNS and DW_LNE codes.
const (
	opExtended     = 0
	opCopy         = 1
	opFixedAdvance = 9

	opEndSequence   = 1
	opSetAddress    = 2
	opDefineFile    = 3
	opDiscriminator = 4
	opFirstVendor   = 0x80
)

func (t *LineTable) readProgram(c *cursor.Cursor, operandCounts []byte) error {
	for c.Left() > 0 {
		start := c.Pos()
		switch op := int(c.U8()); {
		case op >= t.OpcodeBase || op == opCopy:
			t.Rows++
		case op == opExtended:
			if err := t.readExtended(c); err != nil {
				return err
			}
		case op == opFixedAdvance:
			c.Bytes(2)
		default:
			for range operandCounts[op-1] {
				c.SkipLEB()
			}
		}
		if c.Failed() {
			return fault.At(fault.LineProgram, ".debug_line", start, "the opcode runs past the end of its table")
		}
	}
	return nil
}

func (t *LineTable) readExtended(c *cursor.Cursor) error {
	start := c.Pos() - 1
	length := c.ULEB()
	body := c.Sub(length)
	op := body.U8()
	switch {
	case op == opEndSequence:
		t.Rows++
	case op == opSetAddress:
		size := body.Left()
		if !validAddressSize(size) || t.AddressSize != 0 && size != t.AddressSize {
			return fault.At(fault.LineProgram, ".debug_line", start, "DW_LNE_set_address has an address of %d bytes", size)
		}
		t.AddressSize = size
		t.Addresses = append(t.Addresses, Span{c.Pos() - size, size})
		return nil
	case op == opDefineFile:
		if err := t.countPath(body.CString()); err != nil {
			return err
		}
		body.ULEB()
		body.ULEB()
		body.ULEB()
	case op == opDiscriminator:
		body.ULEB()
	case op >= opFirstVendor:
		t.Extensions = append(t.Extensions, LineExtension{op, t.Rows, [2]uint64{body.ULEB(), body.ULEB()}})
		return nil
	default:
		body.Rest()
	}
	if !c.Failed() && (body.Failed() || body.Left() > 0) {
		return fault.At(fault.LineProgram, ".debug_line", start, "extended opcode %d does not fill its length of %d", op, length)
	}
	return nil
}
