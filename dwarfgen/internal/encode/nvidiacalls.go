package encode

import (
	"encoding/binary"
	"slices"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/leb"
	"github.com/dwarfgen/dwarfgen/internal/rowstep"
	"github.com/dwarfgen/dwarfgen/linetable"
)

// nvdisasm and Nsight Compute take inlined calls from the line table, as ptxas writes it.
// An extended opcode there says that the rows after it were inlined. Its operands are the
// number of an earlier row, which has the position of the call, and the callee's name as
// an offset into .debug_str. Rows count from 1 in their sequence, and 0 ends the call.

// callMarker makes the rows and opcodes of one sequence.
type callMarker struct {
	*Encoder
	rows    []linetable.Row
	runs    []rowstep.Run
	current record.ScopeID            // the call of the last row; 0 for none
	rowOf   map[record.ScopeID]uint64 // the number of each call's own row
}

// markCalls returns the rows with one more for each inlined call, and the opcodes among them.
func (e *Encoder) markCalls(rows []linetable.Row) ([]linetable.Row, []rowstep.Run) {
	c := callMarker{Encoder: e, rowOf: map[record.ScopeID]uint64{}}
	for _, row := range rows {
		c.add(row, e.m.CallAround(record.ScopeID(row.Scope)))
	}
	e.lines.hasCalls = e.lines.hasCalls || len(c.runs) > 0
	return c.rows, c.runs
}

// add adds a row that lies in a call. The call's own row comes first, and covers no code.
func (c *callMarker) add(row linetable.Row, call record.ScopeID) {
	var name int
	if call != 0 {
		scope := c.m.Scopes.At(call)
		if c.rowOf[call] == 0 {
			own := linetable.Row{Address: row.Address, File: c.lines.files.Number(scope.Pos.File), Line: scope.Pos.Line, Column: scope.Pos.Column}
			c.add(own, c.m.CallAround(scope.Parent))
			c.rowOf[call] = uint64(len(c.rows))
		}
		name = c.entries.strings.offsetOf(c.m.FunctionOf(scope.Callee).Name, &c.out.all[stringSection])
	}
	if call != c.current {
		opcodes := leb.AppendUnsigned([]byte{dw.LNSExtended, 0, c.m.Spec.Dialect.InlinedCallOpcode}, c.rowOf[call])
		opcodes = leb.AppendUnsigned(opcodes, uint64(name))
		opcodes[1] = byte(len(opcodes) - 2)
		c.runs, c.current = append(c.runs, rowstep.Run{Before: len(c.rows), Opcodes: opcodes}), call
	}
	c.rows = append(c.rows, row)
}

// withNamesField ends the header of a table of version 4 as ptxas does: with the offset in
// .debug_str from which the names count. It is 0 until the section is merged with another.
func withNamesField(table []byte, addressFields []int) ([]byte, []int) {
	const headerLengthAt = offsetSize + 2 // after the table's length and its version
	headerEnd := headerLengthAt + offsetSize + int(binary.LittleEndian.Uint32(table[headerLengthAt:]))
	table = slices.Concat(table[:headerEnd], make([]byte, offsetSize), table[headerEnd:])
	for _, at := range [...]int{0, headerLengthAt} {
		binary.LittleEndian.PutUint32(table[at:], binary.LittleEndian.Uint32(table[at:])+offsetSize)
	}
	addressFields = slices.Clone(addressFields)
	for i := range addressFields {
		addressFields[i] += offsetSize
	}
	return table, addressFields
}
