// Package rowstep packs a line row into one word, as a step from the row before.
// Rows are most of what a module holds, and fresh memory costs more than encoding
// them does. Most rows follow another in the same scope, so they are recorded,
// marked as statements and encoded in this form, and never unpacked.
package rowstep

// Step is a row that has a line and no flags, or else a change of file:
//
//	 31  30      29        16 15     8 7            0
//	| 0 | is_stmt | line step | column | address step |   a row
//	| 1 | the file of the rows that follow            |
//
// The line step has lineBias added, since it may be negative.
type Step uint32

const (
	// IsStmt is the bit that marks a row as a statement.
	IsStmt Step = 1 << 30

	fileBit  Step = 1 << 31
	lineBias      = 1 << 13
)

// Of returns the step to a row, and whether the row can be one. Advance counts bytes.
func Of(advance uint64, lastLine, line, column uint32) (s Step, fits bool) {
	lines := line - lastLine + lineBias
	return Step(uint32(advance) | column<<8 | lines<<16), advance|uint64(column) <= 0xff && lines < 2*lineBias && line != 0
}

// ToFile returns a change of file.
func ToFile(file uint32) Step { return fileBit | Step(file) }

// Column returns the bits that give a row a column.
func Column(column uint32) Step { return Step(column << 8) }

// IsFile reports whether s is a change of file, and no row.
func (s Step) IsFile() bool { return s >= fileBit }

// File returns the file of a change of file.
func (s Step) File() uint32 { return uint32(s &^ fileBit) }

// Advance returns the bytes from the row before.
func (s Step) Advance() uint32 { return uint32(uint8(s)) }

// Column returns the row's column.
func (s Step) Column() uint32 { return uint32(uint8(s >> 8)) }

// Lines returns what to add to the line of the row before. It wraps around to go back.
func (s Step) Lines() uint32 { return uint32(s>>16)%(2*lineBias) - lineBias }

// Sum adds up as many as 256 rows, with one addition for each.
type Sum uint64

// Plus adds a row.
func (s Sum) Plus(row Step) Sum { return s + Sum(row&^(IsStmt|Column(0xff))) }

// Advance returns the bytes that the rows advance by.
func (s Sum) Advance() uint32 { return uint32(uint16(s)) }

// Lines returns what a number of rows add to the line.
func (s Sum) Lines(rows int) uint32 { return uint32(s>>16) - uint32(rows)*lineBias }

// Run is steps that stand for rows left out of a list. They are in the scope of
// the row before them, by which the prologue of that scope has ended.
type Run struct {
	Before int // the index of the row that follows them
	Steps  []Step
	// Opcodes are written after the steps. They must add no row and move no address.
	Opcodes []byte
}
