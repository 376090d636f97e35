package record

import (
	"cmp"
	"iter"
	"math"
	"slices"
)

// After its head a table grows by chunks, which are allocated in ever larger batches.
const (
	chunkSize = 16
	maxBatch  = 256
)

// Table is an array that grows by chunks, so records never move and growth makes
// no garbage. Ids count from 1. Each record can be in one [List].
type Table[ID ~uint32, T any] struct {
	head     []node[ID, T] // the first records, by id; a small module needs no more
	chunks   []*[chunkSize]node[ID, T]
	tail     []node[ID, T] // the head, chunk or batch that holds last
	used     uint32        // how much of tail
	last     ID
	headSize uint16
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
func (t *Table[ID, T]) At(id ID) *T { return &t.node(id).record }

func (t *Table[ID, T]) node(id ID) *node[ID, T] {
	i := uint(id)
	if i < uint(len(t.head)) {
		return &t.head[i]
	}
	i -= uint(len(t.head))
	return &t.chunks[i/chunkSize][i%chunkSize]
}

// Newest returns the record that was added last.
func (t *Table[ID, T]) Newest() *T { return &t.tail[t.used-1].record }

// AtAndNext returns a record, and the id of the next in its list or 0.
// A hot loop that may end early is quicker with this than with [Table.In].
func (t *Table[ID, T]) AtAndNext(id ID) (*T, ID) {
	n := t.node(id)
	return &n.record, n.next
}

// Add returns a new, zeroed record. It goes at the end of list, unless that is nil.
func (t *Table[ID, T]) Add(list *List[ID]) (ID, *T) {
	if int(t.used) >= len(t.tail) {
		t.grow()
	}
	t.last++
	// The nil check of an array pointer would read a fresh page before it is
	// written, and so make it fault twice. A slice has no such check.
	id, n := t.last, &t.tail[t.used]
	t.used++
	switch {
	case list == nil:
	case list.Last == 0:
		*list = List[ID]{id, id}
	case list.Last == id-1 && t.used > 1: // as it mostly is
		t.tail[t.used-2].next, list.Last = id, id
	default:
		t.node(list.Last).next = id
		list.Last = id
	}
	return id, &n.record
}

// grow moves the tail on to records that are zero.
func (t *Table[ID, T]) grow() {
	t.used = 0
	switch chunk := (int(t.last) + 1 - len(t.head)) / chunkSize; {
	case t.head == nil:
		t.head = make([]node[ID, T], 1+cmp.Or(t.headSize, chunkSize-1))
		t.tail = t.head[1:]
	case t.last == 0:
		t.tail = t.head[1:]
		clear(t.tail)
	case chunk < len(t.chunks):
		t.tail = t.chunks[chunk][:]
		clear(t.tail)
	default:
		t.tail = make([]node[ID, T], chunkSize*min(max(len(t.chunks), 1), maxBatch))
		for chunk := range slices.Chunk(t.tail, chunkSize) {
			t.chunks = append(t.chunks, (*[chunkSize]node[ID, T])(chunk))
		}
	}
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
			n := t.node(id)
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
		*clone.node(id) = *t.node(id)
	}
	return clone
}

// Reset empties the table and keeps its chunks for reuse.
func (t *Table[ID, T]) Reset() { t.last, t.used = 0, math.MaxInt32 }

// ResetFor is Reset for a table that will first make room for a number of records.
func (t *Table[ID, T]) ResetFor(records uint16) {
	t.Reset()
	t.headSize = records
}

// Zeroed returns n zero elements, in the memory of s if that is large enough.
// The later stages keep what they know of each record in such a slice, by id.
func Zeroed[T any](s []T, n int) []T {
	if n > cap(s) {
		return make([]T, n)
	}
	clear(s[:n])
	return s[:n]
}
