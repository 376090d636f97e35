package dwarfgen

import "github.com/dwarfgen/dwarfgen/linetable"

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
	chunks   []*[logChunk]uint64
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
			l.chunks = append(l.chunks, new([logChunk]uint64))
		}
		l.tail = l.chunks[l.used][:0]
		l.used++
	}
	word := packRow(offset, p)
	if mark != 0 || uint32(offset)>>offsetBits|p.line>>lineBits|p.column>>columnBits|uint32(p.file)>>fileBits != 0 {
		id, row := l.wide.add()
		*row, word = wideRow{offset, p, mark}, wideBit|uint64(id)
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

// appendRows appends a kernel's rows. Their File is still the module's fileID.
func (l *rowLog) appendRows(rows []linetable.Row, k *kernelRecord) []linetable.Row {
	for id := k.segments.first; id != 0; id = l.segments.at(id).next {
		s, end := l.segments.at(id), l.end(id)
		for at := int(s.start); at < end; {
			words := l.chunks[at/logChunk][at%logChunk:]
			words = words[:min(len(words), end-at)]
			rows = l.unpack(rows, words, linetable.ScopeID(s.scope))
			at += len(words)
		}
	}
	return rows
}

func (l *rowLog) unpack(rows []linetable.Row, words []uint64, scope linetable.ScopeID) []linetable.Row {
	start := len(rows)
	rows = append(rows, make([]linetable.Row, len(words))...)
	out := rows[start:][:len(words)]
	for i, word := range words {
		r := &out[i]
		r.Scope = scope
		if word&wideBit != 0 {
			w := l.wide.at(wideRowID(word))
			r.Address, r.File, r.Line, r.Column = linetable.Offset(w.offset), linetable.FileNumber(w.pos.file), w.pos.line, w.pos.column
			w.mark.apply(r)
			continue
		}
		r.Address = linetable.Offset(word & (1<<offsetBits - 1))
		r.Line = uint32(word >> offsetBits & (1<<lineBits - 1))
		r.Column = uint32(word >> (offsetBits + lineBits) & (1<<columnBits - 1))
		r.File = linetable.FileNumber(word >> (offsetBits + lineBits + columnBits))
	}
	return rows
}
