// Package linetable writes DWARF's .debug_line, versions 4 and 5, and decides
// which rows are statements and where prologues end. It is of use without the
// other packages of this module.
package linetable

import (
	"cmp"
	"slices"
)

// Offset counts bytes from the start of a sequence's code.
type Offset uint32

// Row says where the code from Address up to the next row came from.
type Row struct {
	Address       Offset
	File          FileNumber
	Line          uint32 // from 1; 0 means code with no source
	Column        uint32 // from 1; 0 means the whole line
	Discriminator uint32 // tells apart blocks on one line; 0 means none
	Scope         ScopeID
	IsStmt        bool
	PrologueEnd   bool
	EpilogueBegin bool
	Role          Role
}

// Role tells a [Marker] how to treat a row. The zero Role has both flags derived.
type Role uint8

// The bits of a Role.
const (
	// KeepIsStmt leaves the row's IsStmt as given.
	KeepIsStmt Role = 1 << iota
	// KeepPrologueEnd leaves the row's PrologueEnd as given. When that is true
	// no other row of its function or inlined call gets one; when false, the
	// next row is considered instead.
	KeepPrologueEnd
	// Entry is a function's first row, which carries its declaration's line. It
	// is a statement, does not end the prologue and counts as no visit.
	Entry
)

// sortRows orders rows by address. Rows at one address keep their order.
func sortRows(rows []Row) {
	for i := 1; i < len(rows); i++ {
		if rows[i].Address < rows[i-1].Address {
			slices.SortStableFunc(rows, func(a, b Row) int { return cmp.Compare(a.Address, b.Address) })
			return
		}
	}
}
