// Package bench holds the workloads that dwarfgen is timed on, and records
// them through the public API. Command compare runs them beside other writers.
package bench

import (
	"encoding/binary"
	"fmt"
)

// The shape that all workloads share.
const (
	FunctionStride = 0x2000 // bytes from one function's entry to the next
	FileCount      = 8
	TypeCount      = 16
	InlineStride   = 512 // bytes from one inlined call to the next
	InlineSize     = 256
	nameCount      = 5000 // distinct variable names
	lastRowSize    = 16
	slotCount      = 64 // distinct registers, or spill slots, of one kind
	typeSizes      = 4  // types have 1, 2, 4 or 8 bytes
)

// Workload is what a compiler knows of its code. Every function has an equal
// share of the rows and variables.
type Workload struct {
	Name      string
	Repeats   int // how many times the whole is written
	Functions int
	Inlines   int // calls in each function, each of a function of its own
	Rows      []Row
	Variables []Variable

	FileNames, TypeNames, InlineNames, FunctionNames, VariableNames []string
}

// Row is a line row. The peers' drivers read it in this layout, little-endian.
type Row struct {
	Offset, Line uint32
	Column       uint16
	File         uint8
	IsStmt       bool // the function's first row on this line; only the peers are told
}

// Variable is a local variable, laid out as the peers' drivers read it.
type Variable struct {
	Name, Type, Line uint32
	Live             [4]Interval
}

// Interval places a variable over [From, To). Its number in Live gives the kind
// of location, and Slot says which one of that kind: see [location].
type Interval struct{ From, To, Slot uint32 }

// Names lists the workloads that are compared with other writers.
var Names = []string{"L", "I", "S"}

var shapes = map[string]Shape{
	"L": {Repeats: 1, Functions: 2000, Rows: 500},                  // a million line rows
	"I": {Repeats: 1, Functions: 2000, Variables: 50, Inlines: 10}, // 100,000 location lists
	"S": {Repeats: 10000, Functions: 1, Rows: 200, Variables: 20},  // a JIT's small kernels
}

// Named returns one of the workloads in Names.
func Named(name string) *Workload { return Generate(name, shapes[name]) }

// Shape is the size of a workload. Rows, Variables and Inlines are per
// function; one has rows or inlined calls but not both, and at most 512 or 16.
type Shape struct{ Repeats, Functions, Rows, Variables, Inlines int }

// Generate returns a workload. The same shape gives the same content.
func Generate(name string, s Shape) *Workload {
	return &Workload{
		Name: name, Repeats: s.Repeats, Functions: s.Functions, Inlines: s.Inlines,
		Rows:          generateRows(s.Functions, s.Rows),
		Variables:     generateVariables(s.Functions * s.Variables),
		FileNames:     numbered("f%d.cl", FileCount),
		TypeNames:     numbered("t%d", TypeCount),
		InlineNames:   numbered("inl%d", s.Inlines),
		FunctionNames: numbered("kernel_%d", s.Functions),
		VariableNames: generateNames(nameCount),
	}
}

// RowsOf returns the rows of function f.
func (w *Workload) RowsOf(f int) []Row { return share(w.Rows, f, w.Functions) }

// VariablesOf returns the variables of function f.
func (w *Workload) VariablesOf(f int) []Variable { return share(w.Variables, f, w.Functions) }

// SizeOf returns the bytes of code in function f.
func (w *Workload) SizeOf(f int) uint32 {
	if len(w.Variables) > 0 {
		return FunctionStride
	}
	rows := w.RowsOf(f)
	return rows[len(rows)-1].Offset + lastRowSize
}

// MarshalBinary returns the workload as the peers' drivers read it.
func (w *Workload) MarshalBinary() (b []byte, err error) {
	counts := []uint32{uint32(w.Repeats), uint32(w.Functions), uint32(w.Inlines), uint32(len(w.Rows)), uint32(len(w.Variables))}
	expressions, err := expressions()
	if err != nil {
		return nil, err
	}
	for _, part := range []any{counts, padded(w.VariableNames), padded(expressions), w.Rows, w.Variables} {
		if b, err = binary.Append(b, binary.LittleEndian, part); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// padded gives each text a field of its own: a length, and then its bytes.
func padded(texts []string) [][64]byte {
	fields := make([][64]byte, len(texts))
	for i, text := range texts {
		fields[i][0] = byte(copy(fields[i][1:], text))
	}
	return fields
}

func share[T any](all []T, i, parts int) []T {
	n := len(all) / parts
	return all[i*n : (i+1)*n]
}

func numbered(format string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf(format, i)
	}
	return names
}

// generateNames returns names of 2 to 16 characters.
func generateNames(n int) []string {
	const letters = "abcdefghijklmnopqrstuvwxyz_"
	names := make([]string, n)
	random := splitmix(1)
	for i := range names {
		name := make([]byte, 2+random.draw()[0]%15)
		for j := range name {
			name[j] = letters[random.draw()[0]%len(letters)]
		}
		names[i] = string(name)
	}
	return names
}

// generateRows mostly keeps to nearby lines, as compiled code does, and now
// and then jumps to another file.
func generateRows(functions, each int) []Row {
	rows := make([]Row, 0, functions*each)
	random := splitmix(1)
	for f := range functions {
		row := Row{File: uint8(f % FileCount), Line: 100, Column: 1}
		visited := map[Row]bool{}
		for range each {
			line := Row{File: row.File, Line: row.Line}
			row.IsStmt, visited[line] = !visited[line], true
			rows = append(rows, row)
			row = nextRow(row, random.draw())
		}
	}
	return rows
}

func nextRow(last Row, b [8]int) Row {
	row, line := last, int(last.Line)
	row.Offset += 8 << (b[0] & 1)
	switch {
	case b[1] < 102:
	case b[1] < 205:
		line += b[2]%7 - 3
	case b[1] < 243:
		line += b[2]%33 - 16
	default:
		row.File, line = uint8(b[3]%FileCount), 1+(b[6]+256*b[7])%2000
	}
	row.Line = uint32(max(line, 1))
	if b[4] < 192 {
		row.Column = uint16(1 + b[5]%80)
	}
	return row
}

func generateVariables(n int) []Variable {
	variables := make([]Variable, n)
	random := splitmix(1)
	for i := range variables {
		b := random.draw()
		v := Variable{Name: uint32((b[0] + 256*b[1]) % nameCount), Type: uint32(b[2] % TypeCount), Line: uint32(1 + b[3])}
		b = random.draw()
		for k := range v.Live {
			v.Live[k] = Interval{From: uint32(2048*k + 8*(b[k]%128)), To: uint32(2048 * (k + 1)), Slot: uint32(b[4+k] % slotCount)}
		}
		variables[i] = v
	}
	return variables
}

// splitmix is the state of the splitmix64 generator.
type splitmix uint64

// draw returns the next value as eight bytes, lowest first.
func (s *splitmix) draw() (b [8]int) {
	*s += 0x9e3779b97f4a7c15
	z := uint64(*s)
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	z ^= z >> 31
	for i := range b {
		b[i] = int(byte(z >> (8 * i)))
	}
	return b
}
