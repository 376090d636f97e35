package scan

import (
	"math"

	"github.com/dwarfgen/dwarfgen/inspect/internal/fault"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
)

// FrameEntry is a CIE or an FDE of .debug_frame.
type FrameEntry struct {
	Offset      int
	AddressSize int
	Expressions [][]byte // those in its rules

	// The rest belong to an FDE.
	IsFDE bool
	CodeRange
	// Advance is how far from Low the last rule starts.
	Advance uint64

	cie           uint64
	codeAlignment uint64
	opaque        bool // an augmentation hides the layout of the rest
}

// FrameEntries decodes .debug_frame. addressSize is for CIEs that give none.
func FrameEntries(section []byte, addressSize int) ([]*FrameEntry, error) {
	var entries []*FrameEntry
	var bodies []cursor.Cursor
	cies := map[uint64]*FrameEntry{}
	for c := cursor.New(section); c.Left() > 0; {
		e := &FrameEntry{Offset: c.Pos(), AddressSize: addressSize}
		body, offsetSize := c.Record()
		if c.Failed() {
			return nil, e.fault("the entry's length runs past the end of the section")
		}
		if body.Left() == 0 {
			continue // padding
		}
		e.cie = body.Uint(offsetSize)
		if e.IsFDE = e.cie != math.MaxUint64>>(64-8*offsetSize); !e.IsFDE {
			if err := e.readCIE(&body); err != nil {
				return nil, err
			}
			cies[uint64(e.Offset)] = e
		}
		entries, bodies = append(entries, e), append(bodies, body)
	}
	for i, e := range entries { // a CIE may follow its FDEs
		if e.IsFDE {
			cie := cies[e.cie]
			if cie == nil {
				return nil, e.fault("its CIE pointer is %#x, where no CIE starts", e.cie)
			}
			e.AddressSize, e.codeAlignment, e.opaque = cie.AddressSize, cie.codeAlignment, cie.opaque
			e.CodeRange = readCodeRange(&bodies[i], e.AddressSize)
		}
		if err := e.readRules(&bodies[i]); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

func (e *FrameEntry) fault(format string, args ...any) error {
	return fault.At(fault.Frame, ".debug_frame", e.Offset, format, args...)
}

func (e *FrameEntry) readCIE(c *cursor.Cursor) error {
	version := c.U8()
	if version != 1 && version != 3 && version != 4 {
		return e.fault("CIE version %d is not 1, 3 or 4", version)
	}
	e.opaque = len(c.CString()) > 0
	if version == 4 {
		if e.AddressSize = int(c.U8()); !validAddressSize(e.AddressSize) || c.U8() != 0 {
			return e.fault("addresses must have 4 or 8 bytes and no segment selector")
		}
	}
	e.codeAlignment = c.ULEB()
	c.SLEB() // data alignment
	if version == 1 {
		c.U8() // return column
	} else {
		c.ULEB()
	}
	return nil
}

// ruleOperands spells the operands of each DW_CFA opcode that has none in its
// own byte: n is a LEB128 number, e an expression, a an address, and a digit
// an advance of that many bytes.
var ruleOperands = map[byte]string{
	0x00: "", 0x01: "a", 0x02: "1", 0x03: "2", 0x04: "4", 0x05: "nn", 0x06: "n", 0x07: "n",
	0x08: "n", 0x09: "nn", 0x0a: "", 0x0b: "", 0x0c: "nn", 0x0d: "n", 0x0e: "n", 0x0f: "e",
	0x10: "ne", 0x11: "nn", 0x12: "nn", 0x13: "n", 0x14: "nn", 0x15: "nn", 0x16: "ne",
	0x2e: "n", 0x2f: "nn", // GNU's
	0x30: "nnn", 0x31: "nnn", // LLVM's, with an address space
}

// The opcodes that hold an operand in their low six bits.
const (
	ruleAdvance = 1 + iota
	ruleOffset
	ruleRestore
)

func (e *FrameEntry) readRules(c *cursor.Cursor) error {
	for c.Left() > 0 && !e.opaque {
		switch op := c.U8(); op >> 6 {
		case ruleAdvance:
			e.Advance += uint64(op&0x3f) * e.codeAlignment
		case ruleOffset:
			c.ULEB()
		case ruleRestore:
		default:
			operands, known := ruleOperands[op]
			if !known {
				return e.fault("call frame opcode %#x is unknown", op)
			}
			e.readOperands(c, operands)
		}
	}
	if c.Failed() {
		return e.fault("a field runs past the end of the entry")
	}
	return nil
}

func (e *FrameEntry) readOperands(c *cursor.Cursor, operands string) {
	for _, operand := range operands {
		switch operand {
		case 'n':
			c.SkipLEB()
		case 'e':
			e.Expressions = append(e.Expressions, c.Bytes(c.ULEB()))
		case 'a':
			e.Advance = c.Uint(e.AddressSize) - e.Low
		default:
			e.Advance += c.Uint(int(operand-'0')) * e.codeAlignment
		}
	}
}
