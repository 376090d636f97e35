package dwarfgen

import (
	"slices"

	"github.com/dwarfgen/dwarfgen/linetable"
)

// Rows are most of what a module holds, so a usual one is packed into a word.
// These are the widths of its fields; the top bit marks a word that is instead
// the id of a wideRow.
const (
	offsetBits = 24
	lineBits   = 19
	columnBits = 10
	fileBits   = 10
	wideBit    = 1 << 63

	logChunk = 1024
	maxRows  = 1 << 30
)

type (
	segmentID uint32
	wideRowID uint32
)

// rowLog holds the rows of all kernels in the order recorded.
type rowLog struct {
	scope    handle   // of the last segment; zero when the next row needs checks
	tail     []uint64 // the filled part of the chunk in use
	offsets  Offset   // the OR of all offsets, which shows their alignment
	chunks   [][]uint64
	used     int // chunks, the tail's included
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

func packRow(offset Offset, p position) uint64 {
	return uint64(offset) | uint64(p.line)<<offsetBits | uint64(p.column)<<(offsetBits+lineBits) |
		uint64(p.file)<<(offsetBits+lineBits+columnBits)
}

func (l *rowLog) reset() {
	l.scope, l.tail, l.offsets, l.used = handle{}, nil, 0, 0
	l.segments.reset()
	l.wide.reset()
}

func (l *rowLog) size() int { return max(l.used-1, 0)*logChunk + len(l.tail) }

func (l *rowLog) startSegment(scope handle, k *kernelRecord) {
	id, s := l.segments.add()
	s.start, s.scope, l.scope = uint32(l.size()), scopeID(scope.id), scope
	if previous := k.segments.push(id); previous != 0 {
		l.segments.at(previous).next = id
	}
}

func (l *rowLog) add(offset Offset, p position, mark Mark) {
	if len(l.tail) == cap(l.tail) {
		if l.used == len(l.chunks) {
			l.chunks = append(l.chunks, make([]uint64, logChunk))
		}
		l.tail = l.chunks[l.used][:0]
		l.used++
	}
	word := packRow(offset, p)
	if mark != 0 || uint32(offset)>>offsetBits|p.line>>lineBits|p.column>>columnBits|uint32(p.file)>>fileBits != 0 {
		word = wideBit | uint64(l.wide.push(wideRow{offset, p, mark}))
	}
	l.tail = append(l.tail, word)
	l.offsets |= offset
}

func (l *rowLog) end(id segmentID) int {
	if id < l.segments.last {
		return int(l.segments.at(id + 1).start)
	}
	return l.size()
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
			words := l.chunks[at/logChunk][at%logChunk:]
			words = words[:min(len(words), end-at)]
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
			file := word >> (offsetBits + lineBits + columnBits)
			if word&wideBit != 0 || uses[file].unit != unit {
				break
			}
			address := linetable.Offset(word & (1<<offsetBits - 1))
			// A literal would be built on the stack, and stall the copy from there.
			r := &rows[i]
			r.Address, r.File, r.Discriminator, r.Scope = address, uses[file].number, 0, scope
			r.Line, r.Column = uint32(word>>offsetBits&(1<<lineBits-1)), uint32(word>>(offsetBits+lineBits)&(1<<columnBits-1))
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
	if word&wideBit != 0 {
		return *l.wide.at(wideRowID(word))
	}
	return wideRow{offset: Offset(word & (1<<offsetBits - 1)), pos: position{
		file:   fileID(word >> (offsetBits + lineBits + columnBits)),
		line:   uint32(word >> offsetBits & (1<<lineBits - 1)),
		column: uint32(word >> (offsetBits + lineBits) & (1<<columnBits - 1)),
	}}
}
