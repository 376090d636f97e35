// Package callframe reads .debug_frame and .eh_frame, which say where each function
// keeps its caller's registers and its return address.
package callframe

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
)

// Error is a fault in one entry.
type Error struct {
	Section string
	Offset  int // of the entry in the section
	Err     error
}

func (e *Error) Error() string { return fmt.Sprintf("%s+%#x: %v", e.Section, e.Offset, e.Err) }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// CIE is a common information entry: what several FDEs share.
type CIE struct {
	Offset       int    // in the section
	Size         int    // in bytes, with its length
	AddressSize  int    // in bytes
	ReturnColumn uint64 // the register whose rule gives the return address

	table        *Table
	encoding     byte // of its FDEs' addresses
	hasData      bool // its FDEs have augmentation data
	codeFactor   uint64
	dataFactor   int64
	opaque       bool // an unknown augmentation hides the layout of the instructions
	instructions cursor.Cursor
}

// FDE is a frame description entry: the rules for the code in [Low, High).
type FDE struct {
	Offset    int // in the section
	Size      int // in bytes, with its length
	CIE       *CIE
	Pointer   uint64 // the CIE's offset as written, which may lie past CIE.Offset
	Low, High uint64
	LowField  int // offset in the section of the field that holds Low

	after        *CIE // the one that it directly follows, if both are of 64-bit DWARF
	instructions cursor.Cursor
}

// Table is a section whose entries have been found. Their instructions are read on demand.
type Table struct {
	Section string // its name
	CIEs    []*CIE // in the section's order
	FDEs    []*FDE // in the section's order
	// Err is the first damage found, an [*Error]. The entries that it does not affect are listed.
	Err error

	isEH      bool
	address   uint64 // of .eh_frame
	byAddress []*FDE
	reach     []uint64 // the highest address that byAddress[:i+1] covers, plus one
}

// Read indexes a relocated .debug_frame. addressSize is for the CIEs that give none.
func Read(section []byte, addressSize int) *Table {
	t := &Table{Section: ".debug_frame"}
	t.read(section, addressSize)
	return t
}

func (t *Table) read(section []byte, addressSize int) {
	var fdes []*FDE
	for c := cursor.New(section); c.Left() > 0; {
		offset := c.Pos()
		body, offsetSize := c.Record()
		if c.Failed() {
			t.fail(offset, errors.New("the entry's length runs past the end of the section"))
		}
		if body.Left() == 0 {
			continue // padding
		}
		if pointer, isFDE := t.readPointer(&body, offsetSize); isFDE {
			f := &FDE{Offset: offset, Size: c.Pos() - offset, Pointer: pointer, instructions: body}
			if last := len(t.CIEs) - 1; last >= 0 && offsetSize == 8 && t.CIEs[last].Offset+t.CIEs[last].Size == offset {
				f.after = t.CIEs[last]
			}
			fdes = append(fdes, f)
			continue
		}
		cie := &CIE{Offset: offset, AddressSize: addressSize, Size: c.Pos() - offset, table: t, instructions: body}
		if err := cie.readHeader(); err != nil {
			t.fail(offset, err)
			continue
		}
		t.CIEs = append(t.CIEs, cie)
	}
	// In a relocatable cubin each FDE follows its own CIE, and ptxas's pointers to them
	// are 8 bytes further off with each function. They soon lead into other entries.
	drifts := slices.ContainsFunc(fdes, func(f *FDE) bool {
		return f.after != nil && f.Pointer != uint64(f.after.Offset) && t.cieAround(f.Pointer) == f.after
	})
	for _, f := range fdes { // only now, since a CIE may follow its FDEs
		cie := t.cieAround(f.Pointer)
		if drifts && f.after != nil && f.Pointer > uint64(f.after.Offset) {
			cie = f.after
		}
		if err := f.readHeader(cie); err != nil {
			t.fail(f.Offset, err)
			continue
		}
		t.FDEs = append(t.FDEs, f)
	}
	t.index()
}

// readPointer reads the field that is an FDE's pointer to its CIE, and marks a CIE as one.
func (t *Table) readPointer(c *cursor.Cursor, offsetSize int) (cie uint64, isFDE bool) {
	if t.isEH {
		field, back := uint64(c.Pos()), c.Uint(4)
		return field - back, back != 0
	}
	cie = c.Uint(offsetSize)
	return cie, cie != math.MaxUint64>>(64-8*offsetSize)
}

func (t *Table) fail(offset int, err error) {
	if t.Err == nil {
		t.Err = &Error{t.Section, offset, err}
	}
}

func (cie *CIE) readHeader() error {
	const oldROCm = "[llvm:v0.0]" // an augmentation that adds no fields
	c := &cie.instructions
	version := c.U8()
	if version != 1 && version != 3 && version != 4 {
		return fmt.Errorf("CIE version %d is not 1, 3 or 4", version)
	}
	augmentation := string(c.CString())
	cie.opaque = augmentation != "" && augmentation != oldROCm
	if version == 4 {
		cie.AddressSize = int(c.U8())
		if segmentSize := c.U8(); segmentSize != 0 || cie.AddressSize != 4 && cie.AddressSize != 8 {
			return errors.New("addresses must have 4 or 8 bytes and no segment selector")
		}
	}
	cie.codeFactor = c.ULEB()
	cie.dataFactor = c.SLEB()
	if version == 1 {
		cie.ReturnColumn = uint64(c.U8())
	} else {
		cie.ReturnColumn = c.ULEB()
	}
	if cie.table.isEH && !c.Failed() {
		return cmp.Or(cie.readAugmentation(augmentation), c.Err())
	}
	return c.Err()
}

// cieAround returns the CIE that holds an offset, or nil.
func (t *Table) cieAround(offset uint64) *CIE {
	i := sort.Search(len(t.CIEs), func(i int) bool { return uint64(t.CIEs[i].Offset+t.CIEs[i].Size) > offset })
	if i == len(t.CIEs) || uint64(t.CIEs[i].Offset) > offset {
		return nil
	}
	return t.CIEs[i]
}

func (f *FDE) readHeader(cie *CIE) error {
	c := &f.instructions
	if cie == nil {
		return cmp.Or(c.Err(), fmt.Errorf("its CIE pointer is %#x, where no CIE starts", f.Pointer))
	}
	f.CIE = cie
	f.LowField = c.Pos()
	f.Low = cie.address(c)
	f.High = f.Low + cie.number(c, cie.encoding)
	if cie.hasData {
		c.Bytes(c.ULEB())
	}
	return c.Err()
}

func (t *Table) index() {
	t.byAddress = slices.Clone(t.FDEs)
	slices.SortFunc(t.byAddress, func(a, b *FDE) int { return cmp.Or(cmp.Compare(a.Low, b.Low), b.Offset-a.Offset) })
	var reach uint64
	for _, f := range t.byAddress {
		reach = max(reach, f.High)
		t.reach = append(t.reach, reach)
	}
}

// Find returns the FDE that covers pc, or nil. Of several, it takes the one that
// starts last, since linkers leave those of discarded code at address 0; of
// those, the first in the section.
func (t *Table) Find(pc uint64) *FDE {
	after := sort.Search(len(t.byAddress), func(i int) bool { return t.byAddress[i].Low > pc })
	for i := after - 1; i >= 0 && t.reach[i] > pc; i-- {
		if f := t.byAddress[i]; pc < f.High {
			return f
		}
	}
	return nil
}
