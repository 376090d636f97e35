package dwarfgen

import (
	"slices"

	"github.com/dwarfgen/dwarfgen/linetable"
)

// Rows are most of what a module holds, and fresh memory costs more than
// encoding them does. So a usual row is one word of steps from the row before:
// from the lowest bit, the step of its offset, its column, and the step of its
// line plus lineBias. A word with escapeBit is no such row.
const (
	smallBits = 8 // of the offset's step, and of the column
	lineShift = 2 * smallBits
	lineBits  = 15
	lineBias  = 1 << (lineBits - 1)

	escapeBit = 1 << 31
	// fileWord and wideWord are added to a fileID for the rows that follow, and to a wideRowID.
	fileWord = escapeBit
	wideWord = escapeBit | 1<<30

	logChunk = 2048
	maxRows  = 1 << 30
	noScope  = 1 // as a handle's word: none has an id without a stamp
)

type (
	segmentID uint32
	wideRowID uint32
)

// rowLog holds the rows of all kernels in the order recorded.
type rowLog struct {
	// open is the scope of the last segment, as its handle's word. It is noScope
	// when the next row needs checks.
	open uint64
	// The last row's file, as a Pos holds it, and its offset and line.
	file   uint64
	offset Offset
	line   uint32

	tail     *[logChunk]uint32 // the chunk in use
	size     uint32            // in words
	chunks   []*[logChunk]uint32
	segments table[segmentID, segment]
	wide     table[wideRowID, wideRow]
}

// segment is a run of rows in one scope. It ends where the next id's starts.
type segment struct {
	start uint32
	scope scopeID
	next  segmentID // in the same kernel
	base  cursor    // what the first row steps from
}

type cursor struct {
	offset Offset
	line   uint32
	file   fileID
}

// wideRow is a row that has flags or no line, or whose steps are too large.
type wideRow struct {
	offset Offset
	pos    position
	flags  Flag
}

func (l *rowLog) reset() {
	l.open, l.size = noScope, 0
	l.segments.reset()
	l.wide.reset()
}

// fits reports whether a row can be a word of steps. place is as a Pos holds it.
func (l *rowLog) fits(offset Offset, place uint64) bool {
	const allowed = (1<<smallBits-1)<<32 | (1<<lineBits - 1)
	return uint64(offset)-uint64(l.offset) < 1<<smallBits && (place+lineBias-uint64(l.line))&^allowed == 0 && uint32(place) != 0
}

func (l *rowLog) pack(offset Offset, place uint64) uint32 {
	return uint32(offset-l.offset) | uint32(place>>32)<<smallBits | (uint32(place)+lineBias-l.line)<<lineShift
}

// add records any row, and opens the fast path for the next in the same scope.
func (l *rowLog) add(scope handle, k *kernelRecord, offset Offset, pos Pos, flags Flag) {
	if l.segments.last == 0 || l.segments.at(l.segments.last).scope != scopeID(scope.id) {
		p := pos.position()
		id, s := l.segments.add()
		s.start, s.scope, s.base = l.size, scopeID(scope.id), cursor{offset, p.line, p.file}
		if previous := k.segments.push(id); previous != 0 {
			l.segments.at(previous).next = id
		}
		l.file, l.offset, l.line = pos.file, offset, p.line
	}
	l.open = scope.word()
	l.addInScope(offset, pos, flags)
}

func (l *rowLog) addInScope(offset Offset, pos Pos, flags Flag) {
	word := l.pack(offset, pos.place)
	switch {
	case flags != 0 || !l.fits(offset, pos.place):
		word = wideWord | uint32(l.wide.push(wideRow{offset, pos.position(), flags}))
	case pos.file != l.file:
		l.put(fileWord | uint32(pos.file))
	}
	l.put(word)
	l.file, l.offset, l.line = pos.file, offset, uint32(pos.place)
}

func (l *rowLog) put(word uint32) {
	if i := int(l.size / logChunk); i < len(l.chunks) {
		l.tail = l.chunks[i]
		l.tail[l.size%logChunk] = word
	} else {
		// Known not to be nil, the fresh page is written without being read first.
		chunk := new([logChunk]uint32)
		chunk[0] = word
		l.tail, l.chunks = chunk, append(l.chunks, chunk)
	}
	l.size++
}

func (l *rowLog) end(id segmentID) int {
	if id < l.segments.last {
		return int(l.segments.at(id + 1).start)
	}
	return int(l.size)
}

// words returns the log from at up to end, or to the end of at's chunk.
func (l *rowLog) words(at, end int) []uint32 {
	words := l.chunks[at/logChunk][at%logChunk:]
	return words[:min(len(words), end-at)]
}

// count returns how many words a kernel has, which is at least its rows.
func (l *rowLog) count(k *kernelRecord) int {
	n := 0
	for id := k.segments.first; id != 0; id = l.segments.at(id).next {
		n += l.end(id) - int(l.segments.at(id).start)
	}
	return n
}

// offsets returns a number whose lowest bit is the alignment of a kernel's rows.
func (l *rowLog) offsets(k *kernelRecord) Offset {
	var all Offset
	for id := k.segments.first; id != 0; id = l.segments.at(id).next {
		all |= l.segments.at(id).base.offset
		for at, end := int(l.segments.at(id).start), l.end(id); at < end; {
			words := l.words(at, end)
			for _, word := range words {
				if word < escapeBit {
					all |= Offset(uint8(word))
				} else if word >= wideWord {
					all |= l.wide.at(wideRowID(word - wideWord)).offset
				}
			}
			at += len(words)
		}
	}
	return all
}

// unpackRows returns a kernel's rows in the order recorded, and whether that is
// the order of their addresses.
func (e *encoder) unpackRows(k *kernelRecord) (rows []linetable.Row, sorted bool) {
	l := &e.m.log
	rows, sorted = slices.Grow(e.kernel.rows[:0], l.count(k)+1), true // with room for an entry row
	var at cursor
	for id := k.segments.first; id != 0; id = l.segments.at(id).next {
		s := l.segments.at(id)
		at, sorted = s.base, sorted && s.base.offset >= at.offset
		for next, end := int(s.start), l.end(id); next < end; next++ {
			words := l.words(next, end)
			switch word := words[0]; {
			case word < escapeBit:
				n := unpackSteps(rows[len(rows):cap(rows)], words, &at, e.fileNumber(at.file), linetable.ScopeID(s.scope))
				rows, next = rows[:len(rows)+n], next+n-1
				if n < len(words) && words[n] < wideWord { // saves a turn for each change of file
					at.file, next = fileID(words[n]-fileWord), next+1
				}
			case word < wideWord:
				at.file = fileID(word - fileWord)
			default:
				w := l.wide.at(wideRowID(word - wideWord))
				at, sorted = cursor{w.offset, w.pos.line, w.pos.file}, sorted && w.offset >= at.offset
				rows = append(rows, e.row(w.offset, w.pos, s.scope, w.flags))
			}
		}
	}
	return rows, sorted
}

// unpackSteps fills rows from words up to the first escape, and returns how many that is.
func unpackSteps(rows []linetable.Row, words []uint32, at *cursor, file linetable.FileNumber, scope linetable.ScopeID) int {
	address, line, n := linetable.Offset(at.offset), at.line, 0
	for rows = rows[:len(words)]; n < len(words) && words[n] < escapeBit; n++ {
		word := words[n]
		address, line = address+linetable.Offset(uint8(word)), line+word>>lineShift-lineBias
		// A literal would be built on the stack, and stall the copy from there.
		r := &rows[n]
		r.Address, r.File, r.Line, r.Column, r.Discriminator, r.Scope = address, file, line, uint32(uint8(word>>smallBits)), 0, scope
		r.IsStmt, r.PrologueEnd, r.EpilogueBegin, r.Role = false, false, false, 0
	}
	at.offset, at.line = Offset(address), line
	return n
}
