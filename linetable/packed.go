package linetable

import (
	"encoding/binary"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/leb"
	"github.com/dwarfgen/dwarfgen/internal/rowstep"
)

// This file marks and encodes rows that are packed as steps, for package dwarfgen.
// They get the flags and the bytes that they would get as rows, in about half the time.

// MarkPacked is [Marker.Mark] for sorted rows of known scopes, with runs of steps among them. It marks
// the steps in place, and replaces each file in them with its number. Only package dwarfgen can call it.
func (m *Marker) MarkPacked(rows []Row, runs []rowstep.Run, number func(uint32) FileNumber) {
	m.startRound(len(m.Scopes))
	count := len(rows)
	for _, run := range runs {
		count += len(run.Steps)
	}
	m.reserve(count)
	from := 0
	for _, run := range runs {
		m.markRows(rows[from:run.Before], m.Scopes)
		if m.Policy == EveryLine {
			m.markChanges(run.Steps, &rows[run.Before-1], number)
		} else {
			m.markVisits(run.Steps, &rows[run.Before-1], number)
		}
		from = run.Before
	}
	m.markRows(rows[from:], m.Scopes)
}

// markChanges marks the steps that follow a row by the policy [EveryLine].
func (m *Marker) markChanges(steps []rowstep.Step, before *Row, number func(uint32) FileNumber) {
	file, line, last := before.File, before.Line, m.lastPlace
	for i, step := range steps {
		if step.IsFile() {
			file = number(step.File())
			steps[i] = rowstep.ToFile(uint32(file))
			continue
		}
		line += step.Lines()
		here := uint64(file) | uint64(line)<<32
		steps[i], last = step|rowstep.Step(bit(here != last))*rowstep.IsStmt, here
	}
	m.lastPlace = last
}

// markVisits marks the steps that follow a row as first visits or not. None of them is a return from a call.
func (m *Marker) markVisits(steps []rowstep.Step, before *Row, number func(uint32) FileNumber) {
	block, line := lineBlock{instance: m.Scopes[before.Scope].Instance, file: before.File}, before.Line
	for len(steps) > 0 {
		if steps[0].IsFile() {
			block.file = number(steps[0].File())
			steps[0] = rowstep.ToFile(uint32(block.file))
			steps = steps[1:]
		}
		block.number = (line + steps[0].Lines()) / 64
		var done int
		done, line = visitBlock(steps, line, m.visited.find(block, m.round))
		steps = steps[done:]
	}
}

// visitBlock marks the leading steps that lead to one block of lines, of which seen has the bits.
// It returns how many those are, and the line of the last.
func visitBlock(steps []rowstep.Step, line uint32, seen *uint64) (done int, last uint32) {
	lines, block := *seen, (line+steps[0].Lines())/64
	for ; done < len(steps); done++ {
		step := steps[done]
		next := line + step.Lines()
		if step.IsFile() || next/64 != block {
			break
		}
		steps[done] = step | rowstep.Step(^lines>>(next%64)&1)*rowstep.IsStmt
		line, lines = next, lines|1<<(next%64)
	}
	*seen = lines
	return done, line
}

// AddPacked is [Table.AddSequence] for sorted rows with runs of marked steps among them.
// The steps must be aligned, and name files of the table. Only package dwarfgen can call it.
func (t *Table) AddPacked(address uint64, size Offset, rows []Row, runs []rowstep.Run) error {
	return t.addSequence(address, size, rows, runs)
}

// appendSteps encodes steps, and moves at to the last of them.
func appendSteps(b []byte, steps []rowstep.Step, at *Row, shift uint) []byte {
	// A plain step is a row, with a column of one byte and an advance of under 16 units.
	notPlain := rowstep.ToFile(0) | rowstep.Column(128) | rowstep.Step(uint8(0xf0)<<shift)
	for len(steps) > 0 {
		step := steps[0]
		if step.IsFile() {
			at.File = FileNumber(step.File())
			b, steps = leb.AppendUnsigned(append(b, dw.LNSSetFile), uint64(at.File)), steps[1:]
			step = steps[0]
		}
		// The first step may be of any kind.
		isStmt := step&rowstep.IsStmt != 0
		b = appendMove(appendColumnAndStmt(b, step.Column(), isStmt, at), int64(int32(step.Lines())), uint64(step.Advance()>>shift))
		b = slices.Grow(b, len(plainBuffer{}))
		size, done, sum := putPlainSteps((*plainBuffer)(b[len(b):cap(b)]), steps[:min(len(steps), plainBatch)], notPlain, shift)
		last := steps[done-1]
		at.Address, at.Line = at.Address+Offset(sum.Advance()), at.Line+sum.Lines(done)
		at.Column, at.IsStmt = last.Column(), last&rowstep.IsStmt != 0
		b, steps = b[:len(b)+size], steps[done:]
	}
	return b
}

// putPlainSteps is [putPlainRows] for the steps after steps[0], though it counts and sums
// that one too. It is kept so small that all it needs stays in registers.
func putPlainSteps(out *plainBuffer, steps []rowstep.Step, notPlain rowstep.Step, shift uint) (size, done int, sum rowstep.Sum) {
	var n uint64
	last := steps[0]
	_ = out[0]
	for done, sum = 1, sum.Plus(last); done < len(steps); done++ {
		step := steps[done]
		near := step.Lines() + 64
		if step&notPlain != 0 || near >= 128 {
			break
		}
		sum = sum.Plus(step)
		last ^= step
		// The remainders change nothing, but spare the bounds checks.
		n %= plainRoom
		binary.LittleEndian.PutUint16(out[n:n+2], dw.LNSSetColumn|uint16(step)&0xff00)
		n = (n + 2*bit(last.Column() != 0)) % plainRoom
		line := &lineSteps[last/rowstep.IsStmt%2][near]
		binary.LittleEndian.PutUint32(out[n:n+4], line.bytes+step.Advance()>>(shift%32)*line.perAdvance)
		n, last = n+line.size, step
	}
	return int(n), done, sum
}
