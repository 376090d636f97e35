// Package callframe reads .debug_frame, which says where each function keeps its
// caller's registers and its return address.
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
	Offset int // of the entry in the section
	Err    error
}

func (e *Error) Error() string { return fmt.Sprintf(".debug_frame+%#x: %v", e.Offset, e.Err) }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// CIE is a common information entry: what several FDEs share.
type CIE struct {
	Offset       int    // in the section
	Size         int    // in bytes, with its length
	AddressSize  int    // in bytes
	ReturnColumn uint64 // the register whose rule gives the return address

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

	instructions cursor.Cursor
}

// Table is a section whose entries have been found. Their instructions are read on demand.
type Table struct {
	CIEs []*CIE // in the section's order
	FDEs []*FDE // in the section's order
	// Err is the first damage found, an [*Error]. The entries that it does not affect are listed.
	Err error

	byAddress []*FDE
	reach     []uint64 // the highest address that byAddress[:i+1] covers, plus one
}

// Read indexes a relocated section. addressSize is for the CIEs that give none.
func Read(section []byte, addressSize int) *Table {
	t := &Table{}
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
		if id := body.Uint(offsetSize); id != math.MaxUint64>>(64-8*offsetSize) {
			fdes = append(fdes, &FDE{Offset: offset, Size: c.Pos() - offset, Pointer: id, instructions: body})
			continue
		}
		cie := &CIE{Offset: offset, AddressSize: addressSize, Size: c.Pos() - offset, instructions: body}
		if err := cie.readHeader(); err != nil {
			t.fail(offset, err)
			continue
		}
		t.CIEs = append(t.CIEs, cie)
	}
	for _, f := range fdes { // only now, since a CIE may follow its FDEs
		if err := f.readHeader(t.cieAround(f.Pointer)); err != nil {
			t.fail(f.Offset, err)
			continue
		}
		t.FDEs = append(t.FDEs, f)
	}
	t.index()
	return t
}

func (t *Table) fail(offset int, err error) {
	if t.Err == nil {
		t.Err = &Error{offset, err}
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
	return c.Err()
}

// cieAround returns the CIE that holds an offset, or nil. The pointers in
// relocatable cubins lie a few bytes past its start.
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
	f.Low = c.Uint(cie.AddressSize)
	f.High = f.Low + c.Uint(cie.AddressSize)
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
