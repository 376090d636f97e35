package dwarfgen

import (
	"slices"

	"github.com/dwarfgen/dwarfgen/linetable"
)

// Rows are most of what a module holds, so a usual one is packed into a word:
// from the lowest bit, its line, file, column and offset. The line and the column
// lie where a Pos has them. A word with line 0 is instead a wideRowID, from bit 32.
const (
	lineBits   = 20
	fileBits   = 12
	columnBits = 8
	offsetBits = 24

	logChunk = 1024
	noScope  = 1 // no handle has an id without a stamp
	maxRows  = 1 << 30
)

type (
	segmentID uint32
	wideRowID uint32
)

// rowLog holds the rows of all kernels in the order recorded.
type rowLog struct {
	// open is the scope of the last segment, as its handle's word. It is noScope
	// when the next row needs checks.
	open     uint64
	tail     *[logChunk]uint64 // the chunk in use
	size     uint32
	chunks   []*[logChunk]uint64
	segments table[segmentID, segment]
	wide     table[wideRowID, wideRow]
}

// segment is a run of rows in one scope. It ends where the next id's starts.
type segment struct {
	start uint32
	scope scopeID
	next  segmentID // in the same kernel
}

type wideRow struct {
	offset Offset
	pos    position
	mark   Mark
}

// fitsWord takes a position as a Pos holds it, with the file alone in its word.
func fitsWord(offset Offset, file, place uint64) bool {
	const widePlace = ^uint64((1<<columnBits-1)<<32 | (1<<lineBits - 1))
	return file>>fileBits|place&widePlace|uint64(offset>>offsetBits) == 0 && uint32(place) != 0
}

func packRow(offset Offset, file, place uint64) uint64 {
	return place | file<<lineBits | uint64(offset)<<(32+columnBits)
}

func (l *rowLog) reset() {
	l.open, l.size = noScope, 0
	l.segments.reset()
	l.wide.reset()
}

// add records any row, and opens the fast path for the next in the same scope.
func (l *rowLog) add(scope handle, k *kernelRecord, offset Offset, pos Pos, mark Mark) {
	if l.segments.last == 0 || l.segments.at(l.segments.last).scope != scopeID(scope.id) {
		id := l.segments.push(segment{start: l.size, scope: scopeID(scope.id)})
		if previous := k.segments.push(id); previous != 0 {
			l.segments.at(previous).next = id
		}
	}
	file := uint64(uint32(pos.file))
	word := packRow(offset, file, pos.place)
	if mark != 0 || !fitsWord(offset, file, pos.place) {
		word = uint64(l.wide.push(wideRow{offset, pos.position(), mark})) << 32
	}
	if i := int(l.size / logChunk); i < len(l.chunks) {
		l.tail = l.chunks[i]
		l.tail[l.size%logChunk] = word
	} else {
		// Known not to be nil, the fresh page is written without being read first.
		chunk := new([logChunk]uint64)
		chunk[0] = word
		l.tail, l.chunks = chunk, append(l.chunks, chunk)
	}
	l.size++
	l.open = scope.word()
}

func (l *rowLog) end(id segmentID) int {
	if id < l.segments.last {
		return int(l.segments.at(id + 1).start)
	}
	return int(l.size)
}

// words returns the rows from at up to end, or to the end of at's chunk.
func (l *rowLog) words(at, end int) []uint64 {
	words := l.chunks[at/logChunk][at%logChunk:]
	return words[:min(len(words), end-at)]
}

// offsets returns the OR of a kernel's offsets, which shows their alignment.
func (l *rowLog) offsets(k *kernelRecord) Offset {
	var all uint64
	for id := k.segments.first; id != 0; id = l.segments.at(id).next {
		for at, end := int(l.segments.at(id).start), l.end(id); at < end; {
			words := l.words(at, end)
			for _, word := range words {
				if uint32(word) == 0 {
					word = uint64(l.widen(word).offset) << (32 + columnBits)
				}
				all |= word
			}
			at += len(words)
		}
	}
	return Offset(all >> (32 + columnBits))
}

func (l *rowLog) count(k *kernelRecord) int {
	n := 0
	for id := k.segments.first; id != 0; id = l.segments.at(id).next {
		n += l.end(id) - int(l.segments.at(id).start)
	}
	return n
}

// unpackRows returns a kernel's rows in the order recorded, and whether that is
// the order of their addresses.
func (e *encoder) unpackRows(k *kernelRecord) (rows []linetable.Row, sorted bool) {
	l := &e.m.log
	rows = slices.Grow(e.kernel.rows[:0], l.count(k)+1) // with room for an entry row
	sorted = true
	for id := k.segments.first; id != 0; id = l.segments.at(id).next {
		s, end := l.segments.at(id), l.end(id)
		for at := int(s.start); at < end; {
			words := l.words(at, end)
			var last linetable.Offset
			if len(rows) > 0 {
				last = rows[len(rows)-1].Address
			}
			sorted = e.unpack(rows[len(rows):][:len(words)], words, linetable.ScopeID(s.scope), last) && sorted
			rows, at = rows[:len(rows)+len(words)], at+len(words)
		}
	}
	return rows, sorted
}

// unpack fills rows from words, and reports whether their addresses rise from last on.
func (e *encoder) unpack(rows []linetable.Row, words []uint64, scope linetable.ScopeID, last linetable.Offset) bool {
	uses, unit, rows := e.fileUses, e.unit.number, rows[:len(words)]
	var falls uint64 // negative once an address has fallen
	for i := 0; i < len(words); i++ {
		// The inner loop makes no call, which keeps its variables in registers.
		for ; i < len(words); i++ {
			word := words[i]
			line, use := uint32(word)&(1<<lineBits-1), &uses[uint32(word)>>lineBits]
			if line == 0 || use.unit != unit {
				break
			}
			address := linetable.Offset(word >> (32 + columnBits))
			// A literal would be built on the stack, and stall the copy from there.
			r := &rows[i]
			r.Address, r.File, r.Line, r.Column, r.Discriminator, r.Scope = address, use.number, line, uint32(uint8(word>>32)), 0, scope
			r.IsStmt, r.PrologueEnd, r.EpilogueBegin, r.Role = false, false, false, 0
			falls, last = falls|(uint64(address)-uint64(last)), address
		}
		if i < len(words) {
			w := e.m.log.widen(words[i])
			rows[i] = e.row(w.offset, w.pos, scopeID(scope), w.mark)
			falls, last = falls|(uint64(w.offset)-uint64(last)), rows[i].Address
		}
	}
	return int64(falls) >= 0
}

func (l *rowLog) widen(word uint64) wideRow {
	if uint32(word) == 0 {
		return *l.wide.at(wideRowID(word >> 32))
	}
	return wideRow{offset: Offset(word >> (32 + columnBits)), pos: position{
		file: fileID(uint32(word) >> lineBits), line: uint32(word) & (1<<lineBits - 1), column: uint32(uint8(word >> 32)),
	}}
}
