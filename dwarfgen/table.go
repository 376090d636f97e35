package dwarfgen

const chunkSize = 128

// table is a list that grows by chunks, so records never move and growth makes
// no garbage. Ids count from 1; 0 means none.
type table[ID ~uint32, T any] struct {
	chunks []*[chunkSize]T
	last   ID
}

// add returns a zeroed record.
func (t *table[ID, T]) add() (ID, *T) {
	var zero T
	id := t.push(zero)
	return id, t.at(id)
}

func (t *table[ID, T]) push(record T) ID {
	t.last++
	if int(t.last/chunkSize) < len(t.chunks) {
		*t.at(t.last) = record
		return t.last
	}
	// Writing comes first: the nil check in at would read the fresh page, and so
	// make it fault twice.
	chunk := new([chunkSize]T)
	chunk[t.last%chunkSize] = record
	t.chunks = append(t.chunks, chunk)
	return t.last
}

func (t *table[ID, T]) at(id ID) *T { return &t.chunks[id/chunkSize][id%chunkSize] }

// run returns the records from first to last if they lie in one chunk, or else nil.
func (t *table[ID, T]) run(first, last ID) []T {
	if first/chunkSize != last/chunkSize {
		return nil
	}
	return t.chunks[first/chunkSize][first%chunkSize : last%chunkSize+1]
}

// reset keeps the chunks for reuse.
func (t *table[ID, T]) reset() { t.last = 0 }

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
