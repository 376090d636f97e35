package record

import "github.com/dwarfgen/dwarfgen/linetable"

// Rows are most of what a module holds, and fresh memory costs more than
// encoding them does. So they are kept as 32-bit words of three kinds:
//
//	 31 30            16 15       8 7           0
//	| 0 | line step     | column   | offset step |   a row, as steps from the row before
//	| 1 | 0 | FileID                             |   the file of the rows that follow
//	| 1 | 1 | fullRowID                          |   any other row
//
// The line step has lineBias added, since it may be negative.
const (
	columnShift = 8
	lineShift   = 16
	lineBias    = 1 << 14

	fileWord    = 0b10 << 30
	fullRowWord = 0b11 << 30

	wordsPerChunk = 512
)

// MaxRows is how many words fit, which is at least how many rows do.
const MaxRows = 1 << 30

type (
	// RunID names consecutive rows of one scope.
	RunID     uint32
	fullRowID uint32
)

// Rows holds the rows of all kernels in the order recorded.
type Rows struct {
	last   rowState
	tail   *[wordsPerChunk]uint32 // the chunk in use
	size   uint32                 // in words
	chunks []*[wordsPerChunk]uint32
	spare  [][wordsPerChunk]uint32
	runs   Table[RunID, run]
	full   Table[fullRowID, fullRow]
}

// rowState is what a row's steps count from.
type rowState struct {
	offset Offset
	line   uint32
	file   FileID
}

// run is consecutive rows of one scope. It ends where the run with the next id starts.
type run struct {
	start uint32 // in words
	scope ScopeID
	base  rowState
}

// fullRow is a row that has flags or no line, or whose steps are too large.
type fullRow struct {
	offset Offset
	pos    Position
	flags  RowFlags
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
	r.size = 0
	r.runs.Reset()
	r.full.Reset()
}

// IsFull reports whether another row might not fit.
func (r *Rows) IsFull() bool { return r.size >= MaxRows-2 }

// steps returns the word for a row that follows s, if there is one.
func (s *rowState) steps(offset Offset, line, column uint32) (word uint32, fits bool) {
	step, lines := uint64(offset)-uint64(s.offset), line+lineBias-s.line
	return uint32(step) | column<<columnShift | lines<<lineShift, step|uint64(column) <= 0xff && lines < 2*lineBias && line != 0
}

// Continue is the quick way to add a row that has no flags and is in the scope of
// the row before. It reports false if the row needs [Rows.Add].
func (r *Rows) Continue(offset Offset, pos Position) bool {
	word, fits := r.last.steps(offset, pos.Line, pos.Column)
	i := r.size % wordsPerChunk
	if !fits || i == 0 || i >= wordsPerChunk-2 {
		return false
	}
	if pos.File != r.last.file {
		r.tail[i] = fileWord | uint32(pos.File)
		r.size++
		i++
	}
	r.tail[i] = word
	r.size++
	r.last = rowState{offset, pos.Line, pos.File}
	return true
}

// Add adds any row to a kernel.
func (r *Rows) Add(k *Kernel, scope ScopeID, offset Offset, pos Position, flags RowFlags) {
	state := rowState{offset, pos.Line, pos.File}
	if last := r.runs.Last(); last == 0 || r.runs.At(last).scope != scope {
		_, added := r.runs.Add(&k.Rows)
		*added = run{r.size, scope, state}
		r.last = state
	}
	word, fits := r.last.steps(offset, pos.Line, pos.Column)
	switch {
	case !fits || flags != RowFlags{}:
		id, added := r.full.Add(nil)
		*added = fullRow{offset, pos, flags}
		word = fullRowWord | uint32(id)
	case pos.File != r.last.file:
		r.put(fileWord | uint32(pos.File))
	}
	r.put(word)
	r.last = state
}

func (r *Rows) put(word uint32) {
	if int(r.size/wordsPerChunk) == len(r.chunks) {
		if len(r.spare) == 0 {
			r.spare = make([][wordsPerChunk]uint32, min(max(len(r.chunks), 1), maxBatch))
		}
		r.chunks = append(r.chunks, &r.spare[0])
		r.spare = r.spare[1:]
	}
	r.tail = r.chunks[r.size/wordsPerChunk]
	r.tail[r.size%wordsPerChunk] = word
	r.size++
}

// end returns where a run ends, in words.
func (r *Rows) end(id RunID) int {
	if id < r.runs.Last() {
		return int(r.runs.At(id + 1).start)
	}
	return int(r.size)
}

// words returns the words from at up to end, or to the end of at's chunk.
func (r *Rows) words(at, end int) []uint32 {
	words := r.chunks[at/wordsPerChunk][at%wordsPerChunk:]
	return words[:min(len(words), end-at)]
}

// AtMost returns a number that a kernel's rows do not exceed, and usually come close to.
func (r *Rows) AtMost(k *Kernel) int {
	n := 0
	for id, run := range r.runs.In(k.Rows) {
		n += r.end(id) - int(run.start)
	}
	return n
}

// OffsetBits returns a number whose lowest set bit is the alignment of a kernel's rows.
func (r *Rows) OffsetBits(k *Kernel) Offset {
	var bits Offset
	for id, run := range r.runs.In(k.Rows) {
		bits |= run.base.offset
		for at, end := int(run.start), r.end(id); at < end; {
			words := r.words(at, end)
			for _, word := range words {
				isRow := word>>31 - 1 // all ones or none, since a branch would often be mispredicted
				bits |= Offset(uint8(word & isRow))
				if word >= fullRowWord {
					bits |= r.full.At(fullRowID(word - fullRowWord)).offset
				}
			}
			at += len(words)
		}
	}
	return bits
}

// Unpack returns a kernel's rows in the order recorded, and whether that is the
// order of their addresses. They go in buffer, whose capacity must be [Rows.AtMost].
func (r *Rows) Unpack(buffer []linetable.Row, k *Kernel, number func(FileID) linetable.FileNumber) (rows []linetable.Row, sorted bool) {
	rows, sorted = buffer[:0], true
	var state rowState
	for id, run := range r.runs.In(k.Rows) {
		sorted = sorted && run.base.offset >= state.offset
		state = run.base
		for at, end := int(run.start), r.end(id); at < end; {
			words, used := r.words(at, end), 1
			switch word := words[0]; {
			case word < fileWord:
				used = state.unpackSteps(rows[len(rows):cap(rows)], words, number(state.file), run.scope)
				rows = rows[:len(rows)+used]
			case word < fullRowWord:
				state.file = FileID(word - fileWord)
			default:
				full := r.full.At(fullRowID(word - fullRowWord))
				sorted = sorted && full.offset >= state.offset
				state = rowState{full.offset, full.pos.Line, full.pos.File}
				rows = append(rows, NewRow(full.offset, number(full.pos.File), full.pos, run.scope, full.flags))
			}
			at += used
		}
	}
	return rows, sorted
}

// unpackSteps fills rows from the leading words that hold steps, and returns how many those are.
func (s *rowState) unpackSteps(rows []linetable.Row, words []uint32, file linetable.FileNumber, scope ScopeID) int {
	address, line, n := linetable.Offset(s.offset), s.line, 0
	for rows = rows[:len(words)]; n < len(words) && words[n] < fileWord; n++ {
		word := words[n]
		address += linetable.Offset(uint8(word))
		line += word>>lineShift - lineBias
		// Filled in place for speed: a struct literal is built on the stack, and copying it stalls the processor.
		row := &rows[n]
		*row = linetable.Row{}
		row.Address, row.File, row.Scope = address, file, linetable.ScopeID(scope)
		row.Line, row.Column = line, uint32(uint8(word>>columnShift))
	}
	s.offset, s.line = Offset(address), line
	return n
}
