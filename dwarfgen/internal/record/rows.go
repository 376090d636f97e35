package record

import (
	"github.com/dwarfgen/dwarfgen/internal/rowstep"
	"github.com/dwarfgen/dwarfgen/linetable"
)

// MaxRows is how many rows a module may have, at least.
const MaxRows = 1 << 30

// Steps lie in chunks that start small, for the sake of small modules, and double up to the largest size.
const firstSteps, mostSteps = 1 << 8, 1 << 15

// Rows holds the rows of all kernels in the order recorded, as runs.
type Rows struct {
	// Of the last run, which is still open.
	last   rowState
	bits   Offset // all its offsets, or-ed
	kernel *KernelRows

	tail   []rowstep.Step   // the chunk in use
	size   uint             // how many steps that holds
	chunks [][]rowstep.Step // those after the one in use are kept from before a reset
	used   int              // how many chunks are in use
	runs   Table[runID, run]
}

type runID uint32

// rowState is what a step counts from.
type rowState struct {
	offset Offset
	line   uint32
	file   FileID
}

// run is any row, and then the rows of its scope that follow as steps. Those end
// where the steps of the run with the next id start, or with their chunk.
type run struct {
	offset       Offset
	pos          Position
	scope        ScopeID
	flags        RowFlags
	chunk, start uint16
}

// KernelRows is a kernel's part of [Rows].
type KernelRows struct {
	runs   List[runID]
	closed RowSummary // of all but the run that is open
}

// RowSummary is what is known of a kernel's rows without reading them.
type RowSummary struct {
	AtMost     int    // their number does not exceed this, and usually comes close to it
	OffsetBits Offset // its lowest set bit is their alignment
	Last       Offset // of the one recorded last
	IsUnsorted bool
}

// RowFlags is what the compiler says of a row, in place of what would be derived.
// The fields are those of [linetable.Row].
type RowFlags struct {
	Discriminator                      uint32
	IsStmt, PrologueEnd, EpilogueBegin bool
	Role                               linetable.Role
}

// NewRow returns a row of a line table in which pos's file has the given number.
func NewRow(offset Offset, file linetable.FileNumber, pos Position, scope ScopeID, f RowFlags) linetable.Row {
	return linetable.Row{
		Address: linetable.Offset(offset), File: file, Line: pos.Line, Column: pos.Column, Scope: linetable.ScopeID(scope),
		Discriminator: f.Discriminator, IsStmt: f.IsStmt, PrologueEnd: f.PrologueEnd, EpilogueBegin: f.EpilogueBegin, Role: f.Role,
	}
}

func (r *Rows) reset() {
	r.kernel, r.tail, r.size, r.used = nil, nil, 0, 0
	r.runs.ResetFor(7)
}

// IsFull reports whether another row might not fit.
func (r *Rows) IsFull() bool { return r.runs.Last() >= MaxRows || r.used > 2*MaxRows/mostSteps-1 }

// StepTo returns the step to a row that has no flags and is in the scope of the row before.
// It reports false if the row needs [Rows.Add]. It and [Rows.Continue] are apart so that both can be inlined.
func (r *Rows) StepTo(offset Offset, pos Position) (step rowstep.Step, fits bool) {
	return rowstep.Of(uint64(offset)-uint64(r.last.offset), r.last.line, pos.Line, pos.Column)
}

// Continue adds a row by the step that [Rows.StepTo] returned for it. It too may leave the row to [Rows.Add].
func (r *Rows) Continue(step rowstep.Step, offset Offset, pos Position) bool {
	tail, i := r.tail, r.size
	if i+1 >= uint(len(tail)) {
		return false
	}
	if pos.File != r.last.file {
		tail[i] = rowstep.ToFile(uint32(pos.File))
		i++
	}
	tail[i], r.size = step, i+1
	r.last = rowState{offset, pos.Line, pos.File}
	r.bits |= offset
	return true
}

// Add adds any row to a kernel.
func (r *Rows) Add(k *Kernel, scope ScopeID, offset Offset, pos Position, flags RowFlags) {
	if r.kernel != nil {
		r.kernel.closed = r.withOpenRun(r.kernel.closed)
	}
	if r.size+1 >= uint(len(r.tail)) {
		r.nextChunk()
	}
	r.kernel = &k.Rows
	if offset < k.Rows.closed.Last {
		k.Rows.closed.IsUnsorted = true
	}
	_, added := r.runs.Add(&k.Rows.runs)
	added.offset, added.pos, added.scope, added.flags = offset, pos, scope, flags
	added.chunk, added.start = uint16(r.used-1), uint16(r.size)
	r.last, r.bits = rowState{offset, pos.Line, pos.File}, offset
}

func (r *Rows) nextChunk() {
	if r.used > 0 {
		r.chunks[r.used-1] = r.tail[:r.size]
	}
	if r.used == len(r.chunks) {
		r.chunks = append(r.chunks, make([]rowstep.Step, 0, min(max(2*cap(r.tail), firstSteps), mostSteps)))
	}
	chunk := r.chunks[r.used]
	r.tail, r.size = chunk[:cap(chunk)], 0
	r.used++
}

func (r *Rows) withOpenRun(s RowSummary) RowSummary {
	s.AtMost += 1 + int(r.size) - int(r.runs.At(r.runs.Last()).start)
	s.OffsetBits |= r.bits
	s.Last = r.last.offset
	return s
}

// Summary sums up a kernel's rows.
func (r *Rows) Summary(k *Kernel) RowSummary {
	if last := k.Rows.runs.Last; last != 0 && last == r.runs.Last() {
		return r.withOpenRun(k.Rows.closed)
	}
	return k.Rows.closed
}

// AtMost returns a number that a kernel's rows do not exceed, and usually come close to.
func (r *Rows) AtMost(k *Kernel) int { return r.Summary(k).AtMost }

func (r *Rows) stepsOf(id runID, of *run) []rowstep.Step {
	chunk := r.tail[:r.size]
	if int(of.chunk) < r.used-1 {
		chunk = r.chunks[of.chunk]
	}
	if id < r.runs.Last() {
		if next := r.runs.At(id + 1); next.chunk == of.chunk {
			return chunk[of.start:next.start]
		}
	}
	return chunk[of.start:]
}

// minPacked is the fewest steps that are worth leaving packed.
const minPacked = 4

// Unpacked is a kernel's rows in the order recorded.
type Unpacked struct {
	Rows []linetable.Row
	// Runs holds those that are left packed, in which files are still FileIDs.
	Runs  []rowstep.Run
	steps []rowstep.Step // the memory of Runs, which a marker may write to
}

// Unpack replaces u's rows with a kernel's. Their capacity must be [Rows.AtMost]. The steps
// of a scope stay packed if mayPack says so, but for those that may still be in a prologue.
func (r *Rows) Unpack(u *Unpacked, k *Kernel, number func(FileID) linetable.FileNumber, mayPack func(ScopeID) bool) {
	rows := u.Rows[:0]
	u.Runs, u.steps = u.Runs[:0], u.steps[:0]
	for id, run := range r.runs.In(k.Rows.runs) {
		// Filled in place for speed: a struct literal is built on the stack, and copying it stalls the processor.
		rows = append(rows, linetable.Row{})
		first, flags := &rows[len(rows)-1], &run.flags
		first.Address, first.Scope = linetable.Offset(run.offset), linetable.ScopeID(run.scope)
		first.File, first.Line, first.Column = number(run.pos.File), run.pos.Line, run.pos.Column
		first.Discriminator, first.Role = flags.Discriminator, flags.Role
		first.IsStmt, first.PrologueEnd, first.EpilogueBegin = flags.IsStmt, flags.PrologueEnd, flags.EpilogueBegin

		steps := r.stepsOf(id, run)
		packs := len(steps) > minPacked && mayPack(run.scope)
		address, file, line := first.Address, first.File, first.Line
		for i, step := range steps {
			if step.IsFile() {
				file = number(FileID(step.File()))
				continue
			}
			address, line = address+linetable.Offset(step.Advance()), line+step.Lines()
			rows = append(rows, linetable.Row{})
			row := &rows[len(rows)-1]
			row.Address, row.Scope = address, first.Scope
			row.File, row.Line, row.Column = file, line, step.Column()
			// A prologue may last for as long as the position does, and ends at the next row.
			if packs && (line != first.Line || file != first.File || row.Column != first.Column) {
				start := len(u.steps)
				u.steps = append(u.steps, steps[i+1:]...)
				u.Runs = append(u.Runs, rowstep.Run{Before: len(rows), Steps: u.steps[start:]})
				break
			}
		}
	}
	u.Rows = rows
}
