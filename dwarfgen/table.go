package dwarfgen

// Chunks are small, for the sake of small modules, and are allocated in ever
// larger batches.
const (
	chunkSize = 32
	maxBatch  = 32
)

// table is a list that grows by chunks, so records never move and growth makes
// no garbage. Ids count from 1; 0 means none.
type table[ID ~uint32, T any] struct {
	chunks []*[chunkSize]T
	tail   []T // the chunk that holds last
	spare  []T // of the last batch
	last   ID
}

// add returns a zeroed record.
func (t *table[ID, T]) add() (ID, *T) {
	record := t.next()
	*record = *new(T)
	return t.last, record
}

func (t *table[ID, T]) push(record T) ID {
	*t.next() = record
	return t.last
}

// next goes through a slice: the nil check of an array pointer would read a
// fresh page before it is written, and so make it fault twice.
func (t *table[ID, T]) next() *T {
	t.last++
	if t.last%chunkSize == 0 || t.tail == nil {
		t.nextChunk()
	}
	return &t.tail[t.last%chunkSize]
}

func (t *table[ID, T]) nextChunk() {
	if i := int(t.last / chunkSize); i < len(t.chunks) {
		t.tail = t.chunks[i][:]
		return
	}
	if len(t.spare) == 0 {
		t.spare = make([]T, chunkSize*min(max(len(t.chunks), 1), maxBatch))
	}
	t.tail, t.spare = t.spare[:chunkSize], t.spare[chunkSize:]
	t.chunks = append(t.chunks, (*[chunkSize]T)(t.tail))
}

func (t *table[ID, T]) at(id ID) *T { return &t.chunks[id/chunkSize][id%chunkSize] }

// run returns the records from first to last, copied to scratch if they span chunks.
func (t *table[ID, T]) run(first, last ID, scratch *[]T) []T {
	if first/chunkSize == last/chunkSize {
		return t.chunks[first/chunkSize][first%chunkSize : last%chunkSize+1]
	}
	*scratch = (*scratch)[:0]
	for id := first; id <= last; id++ {
		*scratch = append(*scratch, *t.at(id))
	}
	return *scratch
}

// reset keeps the chunks for reuse.
func (t *table[ID, T]) reset() { t.truncate(0) }

func (t *table[ID, T]) truncate(last ID) { t.last, t.tail = last, nil }

// list is the ends of a list threaded through a table's records.
type list[ID ~uint32] struct{ first, last ID }

// push appends id and returns the record before it, which the caller must link
// to it unless that is 0.
func (l *list[ID]) push(id ID) (previous ID) {
	previous, l.last = l.last, id
	if previous == 0 {
		l.first = id
	}
	return previous
}
