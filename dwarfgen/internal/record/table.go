package record

import "iter"

// Chunks are small, for the sake of small modules. They are allocated in ever
// larger batches, for the sake of large ones.
const (
	chunkSize = 16
	maxBatch  = 64
)

// Table is an array that grows by chunks, so records never move and growth makes
// no garbage. Ids count from 1. Each record can be in one [List].
type Table[ID ~uint32, T any] struct {
	chunks []*[chunkSize]node[ID, T]
	tail   []node[ID, T] // the chunk that holds last
	spare  []node[ID, T] // the rest of the last batch
	last   ID
}

type node[ID ~uint32, T any] struct {
	record T
	next   ID // in its list
}

// List is some of a table's records, in the order they were added. The zero List is empty.
type List[ID ~uint32] struct{ First, Last ID }

// Last returns the highest id, which is also the number of records.
func (t *Table[ID, T]) Last() ID { return t.last }

// At returns the record with an id.
func (t *Table[ID, T]) At(id ID) *T { return &t.chunks[id/chunkSize][id%chunkSize].record }

// Add returns a new, zeroed record. It goes at the end of list, unless that is nil.
func (t *Table[ID, T]) Add(list *List[ID]) (ID, *T) {
	t.last++
	id := t.last
	if id%chunkSize == 0 || t.tail == nil {
		t.nextChunk()
	}
	// The nil check of an array pointer would read a fresh page before it is
	// written, and so make it fault twice. A slice has no such check.
	n := &t.tail[id%chunkSize]
	*n = node[ID, T]{}
	switch {
	case list == nil:
	case list.Last == 0:
		*list = List[ID]{id, id}
	default:
		t.chunks[list.Last/chunkSize][list.Last%chunkSize].next = id
		list.Last = id
	}
	return id, &n.record
}

func (t *Table[ID, T]) nextChunk() {
	if i := int(t.last / chunkSize); i < len(t.chunks) {
		t.tail = t.chunks[i][:]
		return
	}
	if len(t.spare) == 0 {
		t.spare = make([]node[ID, T], chunkSize*min(max(len(t.chunks), 1), maxBatch))
	}
	t.tail, t.spare = t.spare[:chunkSize], t.spare[chunkSize:]
	t.chunks = append(t.chunks, (*[chunkSize]node[ID, T])(t.tail))
}

// All visits every record.
func (t *Table[ID, T]) All() iter.Seq2[ID, *T] {
	return func(yield func(ID, *T) bool) {
		for id := ID(1); id <= t.last; id++ {
			if !yield(id, t.At(id)) {
				return
			}
		}
	}
}

// In visits the records of a list.
func (t *Table[ID, T]) In(list List[ID]) iter.Seq2[ID, *T] {
	return func(yield func(ID, *T) bool) {
		for id := list.First; id != 0; {
			n := &t.chunks[id/chunkSize][id%chunkSize]
			if !yield(id, &n.record) {
				return
			}
			id = n.next
		}
	}
}

// Clone returns a table with copies of the records, and the same lists.
func (t *Table[ID, T]) Clone() (clone Table[ID, T]) {
	for id := ID(1); id <= t.last; id++ {
		clone.Add(nil)
		clone.chunks[id/chunkSize][id%chunkSize] = t.chunks[id/chunkSize][id%chunkSize]
	}
	return clone
}

// Reset empties the table and keeps its chunks for reuse.
func (t *Table[ID, T]) Reset() { t.last, t.tail = 0, nil }

// Zeroed returns n zero elements, in the memory of s if that is large enough.
// The later stages keep what they know of each record in such a slice, by id.
func Zeroed[T any](s []T, n int) []T {
	if n > cap(s) {
		return make([]T, n)
	}
	clear(s[:n])
	return s[:n]
}
